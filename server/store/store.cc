#include "server/store/store.h"

#include <algorithm>
#include <functional>

#include "absl/time/clock.h"
#include "blasd/error.h"

namespace blasd::server {
namespace {

// Threads that wait for the disk at once, to read headers at the start and to save at a stop.
constexpr int kDiskThreads = 6;
constexpr size_t kFilesPerThread = 64;
// Of those, the ones that also save in the background. With two, small buffers need not wait for a
// large one.
constexpr int kBackgroundThreads = 2;

// From a buffer's first unsaved write to its save, so that a burst of writes is saved once.
constexpr absl::Duration kSaveDelay = absl::Seconds(1);
constexpr absl::Duration kRetryDelay = absl::Seconds(10);
// A buffer is being saved for at most a tenth of the time, and a thread saves for at most a fifth.
constexpr int kBufferRest = 9;
constexpr int kThreadRest = 4;

}  // namespace

Store::Store(Folder& folder, engine::Engine& engine, Threads threads)
    : context_{folder, engine, marker_, std::bind_front(&Store::OnStale, this)},
      threads_(threads),
      marker_(folder, engine, threads == Threads::kOwn) {}

Store::~Store() {
  const absl::MutexLock lock(&mutex_);
  closing_ = true;
}

absl::StatusOr<std::vector<Store::Found>> Store::Scan() {
  Folder& folder = context_.folder;
  BLASD_ASSIGN_OR_RETURN(const std::vector<std::string> listed, folder.List());
  std::vector<FileName> files;
  for (const std::string& text : listed) {
    const std::optional<FileName> file = FileName::Parse(text);
    if (!file) continue;
    if (file->state == FileState::kDraft) {
      BLASD_RETURN_IF_ERROR(folder.Remove(text));
    } else {
      files.push_back(*file);
    }
  }
  // The last daemon may have been killed between a rename and its sync.
  BLASD_RETURN_IF_ERROR(folder.Sync());

  std::vector<absl::StatusOr<FileHeader>> headers(files.size());
  std::vector<absl::Status> sizes(files.size());
  std::atomic<size_t> next = 0;
  const auto read_headers = [&] {
    for (size_t i = next++; i < files.size(); i = next++) {
      const absl::StatusOr<BufferReader> reader = BufferReader::Open(folder, files[i]);
      headers[i] = reader.ok() ? absl::StatusOr<FileHeader>(reader->header()) : reader.status();
      if (reader.ok()) sizes[i] = reader->CheckSize();
    }
  };
  const int threads = threads_ == Threads::kOwn ? kDiskThreads : 0;
  {
    std::vector<std::jthread> readers(std::min<size_t>(threads, files.size() / kFilesPerThread));
    for (std::jthread& reader : readers) reader = std::jthread(read_headers);
    read_headers();
  }

  std::vector<Found> found;
  const absl::MutexLock lock(&mutex_);
  for (size_t i = 0; i < files.size(); ++i) {
    const std::shared_ptr<StoredBuffer>& stored = EntryFor(files[i].key).stored;
    stored->NoteFile(files[i].state, headers[i], sizes[i]);
    if (headers[i].ok()) found.push_back({*std::move(headers[i]), stored});
  }
  for (int i = 0; i < threads; ++i) {
    savers_.emplace_back(&Store::KeepSaving, this, /*in_background=*/i < kBackgroundThreads);
  }
  return found;
}

absl::StatusOr<Store::Turn> Store::AwaitTurn(const std::string& tenant, const std::string& name,
                                             Purpose purpose, engine::Abandoned abandoned) {
  const std::string key = KeyOf(tenant, name);
  const absl::MutexLock lock(&mutex_);
  if (stopping_) return Stopping();
  Entry& entry = EntryFor(key);
  const int discards = purpose == Purpose::kDiscard ? 1 : 0;
  ++entry.waiting;
  entry.discarding += discards;
  const auto is_free = [&entry] { return !entry.in_turn; };
  bool gave_up = false;
  while (!gave_up &&
         !mutex_.AwaitWithTimeout(absl::Condition(&is_free), engine::kAbandonedPollPeriod)) {
    mutex_.Unlock();
    gave_up = abandoned();
    mutex_.Lock();
  }
  --entry.waiting;
  entry.discarding -= discards;
  if (gave_up) {
    ForgetIfGone(entry);
    return absl::CancelledError("the wait for the buffer's file was cancelled");
  }
  LeaveLine(entry);
  entry.in_turn = true;
  return Turn(entry.stored.get(), {this});
}

absl::StatusOr<std::unique_ptr<Draft>> Store::WriteDraft(const Resident& source,
                                                         engine::Abandoned abandoned) {
  if (stopping_) return Stopping();
  auto draft = Draft::Write(context_.folder, context_.engine, source,
                            [&](bool /*waiting*/) { return stopping_ || abandoned(); });
  if (draft.ok()) return draft;
  if (stopping_) return Stopping();
  return ReportStoreError(context_, "cannot save a named buffer", source.header, draft.status());
}

void Store::SaveAll() {
  const auto can_go_on = [this] {
    mutex_.AssertReaderHeld();
    return !line_.empty() || saving_ == 0;
  };
  const absl::MutexLock lock(&mutex_);
  stopping_ = true;
  for (auto& [key, entry] : entries_) JoinLine(entry);
  for (mutex_.Await(absl::Condition(&can_go_on)); !line_.empty();
       mutex_.Await(absl::Condition(&can_go_on))) {
    SaveFirst();
  }
}

bool Store::SaveNext() {
  const absl::MutexLock lock(&mutex_);
  if (line_.empty()) return false;
  SaveFirst();
  return true;
}

Store::Entry& Store::EntryFor(const std::string& key) {
  Entry& entry = entries_[key];
  if (entry.stored == nullptr) entry.stored = std::make_shared<StoredBuffer>(context_, key);
  return entry;
}

void Store::Release(const StoredBuffer& buffer) {
  const absl::MutexLock lock(&mutex_);
  Entry& entry = entries_.at(buffer.key());
  entry.in_turn = false;
  JoinLine(entry);
  ForgetIfGone(entry);
}

void Store::OnStale(const std::string& key) {
  const absl::MutexLock lock(&mutex_);
  const auto entry = entries_.find(key);
  if (entry != entries_.end() && !stopping_) JoinLine(entry->second);
}

void Store::JoinLine(Entry& entry) {
  if (entry.due || entry.in_turn || !entry.stored->needs_save()) return;
  entry.due = entry.gave_way ? absl::InfiniteFuture()
                             : std::max(absl::Now() + kSaveDelay, entry.not_before);
  line_.emplace(*entry.due, &entry);
}

void Store::LeaveLine(Entry& entry) {
  if (entry.due) line_.erase({*entry.due, &entry});
  entry.due.reset();
}

void Store::ForgetIfGone(Entry& entry) {
  if (entry.in_turn || entry.waiting > 0 || !entry.stored->is_gone()) return;
  entries_.erase(std::string(entry.stored->key()));
}

absl::Duration Store::SaveFirst() {
  Entry& entry = *line_.begin()->second;
  LeaveLine(entry);
  entry.in_turn = true;
  ++saving_;
  const bool last_try = stopping_;
  mutex_.Unlock();

  const auto gives_up = [&](bool waiting) {
    if (closing_ || entry.discarding > 0) return true;
    if (!waiting || !stopping_) return false;
    // A job that outlasts the drain must not cost the other buffers their saves.
    const absl::MutexLock lock(&mutex_);
    return !line_.empty() && !std::exchange(entry.gave_way, true);
  };
  const absl::StatusOr<absl::Duration> cost = entry.stored->Save(gives_up);
  const bool faulted = !context_.engine.fault().ok();

  mutex_.Lock();
  const bool cancelled = absl::IsCancelled(cost.status());
  if (!cancelled) entry.not_before = absl::Now() + (cost.ok() ? *cost * kBufferRest : kRetryDelay);
  entry.in_turn = false;
  --saving_;
  if (!faulted && (cancelled || !last_try)) JoinLine(entry);
  return cost.value_or(absl::ZeroDuration());
}

void Store::KeepSaving(bool in_background) {
  const absl::MutexLock lock(&mutex_);
  for (absl::Time rested = absl::InfinitePast(); !closing_;) {
    const auto next_save = [&] {
      mutex_.AssertReaderHeld();
      if (line_.empty() || !(in_background || stopping_)) return absl::InfiniteFuture();
      return stopping_ ? absl::InfinitePast() : std::max(line_.begin()->first, rested);
    };
    const absl::Time planned = next_save();
    if (planned <= absl::Now()) {
      const absl::Duration cost = SaveFirst();
      rested = absl::Now() + cost * kThreadRest;
    } else {
      const auto has_changed = [&] { return closing_ || next_save() < planned; };
      mutex_.AwaitWithDeadline(absl::Condition(&has_changed), planned);
    }
  }
}

}  // namespace blasd::server
