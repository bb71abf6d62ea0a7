// Keeps one name's file true to its buffer, whenever the daemon or the power may fail.
//
// There is one rule: while the disk may say that the file is current, the buffer's writers are
// held. So the file is renamed to stale and synced before a writer runs, and writers are held again
// before it is renamed to current.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "server/store/buffer_file.h"
#include "server/store/draft.h"
#include "server/store/stale_marker.h"

namespace blasd::server {

// What all of a store's buffers share. It must outlive them.
struct StoreContext {
  Folder& folder;
  engine::Engine& engine;
  StaleMarker& marker;
  // Called, with no lock held, with the key of a buffer that may now need saving.
  std::function<void(const std::string&)> on_stale;

  std::atomic<int64_t> unsaved = 0;  // Buffers that a crash now would leave DATA_LOSS.
  std::atomic<int64_t> lost = 0;     // Buffers that are DATA_LOSS.
  std::atomic<int64_t> errors = 0;   // So far.
};

// Thread-safe, but Load, Replace, Save and Remove need a Store::Turn, and block for the disk. Their
// errors name the buffer, and are logged.
class StoredBuffer : public std::enable_shared_from_this<StoredBuffer> {
 public:
  StoredBuffer(StoreContext& context, std::string key) : context_(context), key_(std::move(key)) {}

  // At the start, for each file with this key. `size` is from BufferReader::CheckSize.
  void NoteFile(FileState state, const absl::StatusOr<FileHeader>& header,
                const absl::Status& size);

  struct LoadOptions {
    const std::string& name;  // For errors, since the file may not say.
    engine::Account& account;
    // The request ids in a file that was saved longer ago than this are forgotten.
    absl::Duration id_lifetime;
    bool recover = false;  // Take a stale file for current, and try a damaged one again.
  };
  // Reads the file into the pool, and calls `publish`. After an error it is not loaded.
  absl::Status Load(const LoadOptions& options,
                    absl::FunctionRef<absl::Status(const Resident&)> publish,
                    engine::Abandoned abandoned);
  // These call `on_change` once the file has changed. An error after that is OUTCOME_UNKNOWN,
  // since a power cut may undo the change.
  absl::Status Replace(Draft& draft, absl::FunctionRef<void()> on_change);
  absl::Status Remove(absl::FunctionRef<void()> on_change);
  // Puts every write accepted so far on disk, and gives Draft::cost.
  absl::StatusOr<absl::Duration> Save(GivesUp gives_up);

  // For the marker. After a true BeginMark it calls each of the others in turn. After a false one
  // it is asked again, if need be. NoteMark gives the writers' refusal, or OK.
  bool BeginMark(const std::shared_ptr<engine::DeviceBuffer>& buffer);
  absl::Status MarkStale(const engine::DeviceBuffer& buffer);
  absl::Status NoteMark(const absl::Status& status);
  void EndMark();

  const std::string& key() const { return key_; }
  bool has_file() const;
  bool needs_save() const;
  // It has no file, and no power cut can bring one back.
  bool is_gone() const;
  // Why it cannot be used, or why its last save failed. Usually OK.
  absl::Status problem() const;

 private:
  struct Facts {
    bool needs_save() const {
      return buffer != nullptr && (file != FileState::kCurrent || unsynced);
    }
    bool is_lost() const {
      return !damage.ok() || (buffer == nullptr && file == FileState::kStale);
    }

    // Somebody has deleted it, so the next save writes it again.
    void ForgetFile() {
      file.reset();
      saved_version.reset();
    }

    std::optional<FileState> file;
    bool has_twin = false;  // There is a stale file and a current one.
    bool unsynced = false;  // A power cut may undo the last change to `file`.
    FileHeader header;      // As far as it is known.
    // These are set once it is loaded. The version is that of the content in the file, if any.
    std::shared_ptr<engine::DeviceBuffer> buffer;
    engine::Account* account = nullptr;
    std::optional<uint64_t> saved_version;
    absl::Status damage;
    absl::Status failure;  // Of the last save.
  };

  Facts Read() const ABSL_LOCKS_EXCLUDED(mutex_);
  void Change(absl::FunctionRef<void(Facts&)> change) ABSL_LOCKS_EXCLUDED(mutex_);

  // Only one thread at a time changes the file's name, or holds or allows writers because of it.
  absl::Status WhileRenaming(absl::FunctionRef<absl::Status()> action) ABSL_LOCKS_EXCLUDED(mutex_);
  void EndRenaming() ABSL_LOCKS_EXCLUDED(mutex_);
  // These need that right.
  absl::Status Rename(FileState to);
  absl::Status SyncName();
  absl::Status Commit(Draft& draft, bool& committed);
  absl::Status MakeCurrent();
  // These look at the folder again, since the operator may have restored or deleted a file.
  absl::Status FindFiles();
  absl::Status ForgetFileIfDeleted();

  absl::StatusOr<Resident> ReadFile(const LoadOptions& options, engine::Abandoned abandoned);
  // False if the buffer has had a writer since `version`.
  bool HoldWriters(const std::shared_ptr<engine::DeviceBuffer>& buffer,
                   std::optional<uint64_t> version);

  StoreContext& context_;
  const std::string key_;

  mutable absl::Mutex mutex_;  // It is never held during a call to the engine or the disk.
  Facts facts_ ABSL_GUARDED_BY(mutex_);
  bool renaming_ ABSL_GUARDED_BY(mutex_) = false;
  // The marker came for these while another thread was renaming.
  std::vector<std::shared_ptr<engine::DeviceBuffer>> to_mark_ ABSL_GUARDED_BY(mutex_);
};

// Logs and counts an error of the disk or of a file. Gives any error with the buffer's name on it.
absl::Status ReportStoreError(StoreContext& context, const char* event, const FileHeader& header,
                              const absl::Status& status);

}  // namespace blasd::server
