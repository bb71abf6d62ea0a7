#include "cli/named_inputs.h"

#include <algorithm>
#include <set>
#include <span>
#include <utility>

#include "cli/formats/scratch.h"
#include "cli/interrupt.h"

namespace blasd::cli {
namespace {

using stream::Resident;

// Whether the name still stands for `opened`, and nothing has been written to that since.
absl::StatusOr<bool> IsAsOpened(const Client& client, const Buffer& opened) {
  const absl::StatusOr<Buffer> now = client.Open(opened.name());
  if (ErrorOf(now.status()) == Error::kInvalidPointer) return false;
  BLASD_RETURN_IF_ERROR(now.status());
  return now->version() == opened.version();
}

absl::StatusOr<formats::StorePtr> DownloadToScratch(Resident& named) {
  BLASD_ASSIGN_OR_RETURN(const formats::StorePtr copy, formats::Scratch(named.size()));
  const ChunkSink write = stream::SinkAt(*copy, 0);
  BLASD_RETURN_IF_ERROR(named.Download([&](std::span<const std::byte> chunk) {
    BLASD_RETURN_IF_ERROR(CheckInterrupt());
    return write(chunk);
  }));
  return copy;
}

}  // namespace

absl::StatusOr<formats::TensorFile> NamedInputs::Open(const Client& client,
                                                      const std::string& place) {
  if (!entries_.contains(place)) {
    absl::StatusOr<Buffer> buffer = client.Open(place.substr(1));
    if (!buffer.ok()) return WithContext(place, buffer.status());
    entries_[place].named = std::make_shared<Resident>(*std::move(buffer));
  }
  const auto& [named, snapshot] = entries_[place];
  const Buffer& buffer = named->buffer();
  const formats::StorePtr store = snapshot ? snapshot : named;
  formats::Tensor tensor{.name = buffer.name(),
                         .type = formats::ElementTypeOf(buffer.type()),
                         .shape = buffer.shape(),
                         .bytes = store->size(),
                         .open = [store] { return store; },
                         .random_access = false};  // Its one store is not thread-safe.
  return formats::TensorFile{place, {.tensors = {std::move(tensor)}, .is_one_array = true}};
}

absl::Status NamedInputs::Snapshot(const Client& client, const std::vector<std::string>& places,
                                   bool in_pool) {
  for (const std::string& place : places) BLASD_RETURN_IF_ERROR(Open(client, place).status());
  std::map<std::string, formats::StorePtr> copies;
  GraphSpec graph;
  std::vector<formats::Store*> read_by_job;
  for (const auto& [place, entry] : entries_) {
    const Buffer& named = entry.named->buffer();
    if (!in_pool || !IsFloating(named.type())) {
      BLASD_ASSIGN_OR_RETURN(copies[place], DownloadToScratch(*entry.named));
      continue;
    }
    BLASD_ASSIGN_OR_RETURN(Buffer copy, client.Zeros(named.type(), named.length()));
    graph.nodes.push_back({.op = Op::kCopy, .x = {named.All()}, .y = {copy.All()}});
    read_by_job.push_back(entry.named.get());
    copies[place] = std::make_shared<Resident>(std::move(copy));
  }
  if (!graph.nodes.empty()) {
    Resident::NoteRead(read_by_job);
    BLASD_RETURN_IF_ERROR(client.Run(graph, {.check = CheckMode::kOff}).status);
  }
  BLASD_RETURN_IF_ERROR(ExpectOneState(client));
  for (auto& [place, entry] : entries_) entry.snapshot = copies[place];
  return absl::OkStatus();
}

const Buffer* NamedInputs::Find(const std::string& place) const {
  const auto found = entries_.find(place);
  return found == entries_.end() ? nullptr : &found->second.named->buffer();
}

std::vector<std::string> NamedInputs::places() const {
  std::vector<std::string> places;
  for (const auto& [place, entry] : entries_) places.push_back(place);
  return places;
}

std::vector<BufferVersion> NamedInputs::versions() const {
  std::vector<BufferVersion> versions;
  for (const auto& [place, entry] : entries_) versions.push_back(entry.named->buffer().version());
  return versions;
}

// Integers go through the host, to be widened.
bool NamedInputs::AreUsedInPlace() const {
  return std::ranges::all_of(entries_, [](const auto& each) {
    return each.second.snapshot == nullptr && IsFloating(each.second.named->buffer().type());
  });
}

// One read sees one moment, and a buffer that never changed is the same at every moment. So all is
// well if the buffers that did change share their only read. A snapshot counts as one read.
absl::Status NamedInputs::ExpectOneState(const Client& client) const {
  static constexpr int64_t kSnapshotRead = -1;
  const auto add_reads = [](const Entry& entry, std::set<int64_t>& reads) {
    if (entry.snapshot != nullptr) {
      reads.insert(kSnapshotRead);
    } else if (const auto [first, last] = entry.named->reads(); first != 0) {
      reads.insert({first, last});
    }
  };
  std::set<int64_t> reads;
  for (const auto& [place, entry] : entries_) add_reads(entry, reads);
  if (reads.size() <= 1) return absl::OkStatus();

  reads.clear();
  for (const auto& [place, entry] : entries_) {
    BLASD_ASSIGN_OR_RETURN(const bool is_as_opened, IsAsOpened(client, entry.named->buffer()));
    if (!is_as_opened) add_reads(entry, reads);
    if (reads.size() > 1) return absl::AbortedError(place + " was written while it was read");
  }
  return absl::OkStatus();
}

bool NamedInputs::AnyIsReplaced(const Client& client) const {
  return std::ranges::any_of(entries_, [&](const auto& each) {
    const Buffer& opened = each.second.named->buffer();
    const absl::StatusOr<Buffer> now = client.Open(opened.name());
    return now.ok() ? now->id() != opened.id() : ErrorOf(now.status()) == Error::kInvalidPointer;
  });
}

}  // namespace blasd::cli
