// Files that appear whole or not at all.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "cli/formats/disk_file.h"

namespace blasd::formats {

// Written under a hidden name beside its target, and removed unless it is committed. One thread at
// a time may use an object. Every error names the target.
class PendingFile {
 public:
  // A file of `header` and then `data_bytes` zeros. Writing past its end makes it longer.
  static absl::StatusOr<std::unique_ptr<PendingFile>> Create(const std::string& target,
                                                             const std::string& header,
                                                             int64_t data_bytes);
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile();

  const std::string& target() const { return target_; }
  StorePtr store() const { return Labelled(target_, file_); }

  // Puts every byte on the disk. This is the last step that a full disk can fail.
  absl::Status Sync();

  // After Sync, puts each file in its target's place, and then calls `last_step` unless it is
  // empty. If any of that fails, every target is put back. A symbolic link is replaced, not
  // followed. DiscardAll waits for all of it.
  static absl::Status CommitAll(std::span<const std::unique_ptr<PendingFile>> files,
                                const std::function<absl::Status()>& last_step);

  // For a process that is about to die: removes all its pending files, and lets no more be created
  // or committed. After a commit it does nothing and returns false: the work is as good as done,
  // and should end with success. Thread-safe, but not for a signal handler.
  static bool DiscardAll();

 private:
  PendingFile(std::string target, std::string path, std::shared_ptr<DiskFile> file);

  absl::Status TakePlace(bool revocably);
  void Revoke();
  void Confirm();

  std::string target_;
  std::string path_;
  std::shared_ptr<DiskFile> file_;
  bool in_place_ = false;
  std::string backup_;  // Where the target's old content is, while a commit can still be revoked.
};

}  // namespace blasd::formats
