// A file that appears whole or not at all.
#pragma once

#include <cstddef>
#include <cstdio>
#include <memory>
#include <span>
#include <string>

#include "absl/status/statusor.h"

namespace blasd::formats {

// Written under a hidden name beside its target, and removed unless it is committed. One thread at
// a time may use an object. Every error names the target.
class PendingFile {
 public:
  static absl::StatusOr<std::unique_ptr<PendingFile>> Create(const std::string& target);
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile();

  absl::Status Append(std::span<const std::byte> bytes);
  // Puts every byte on the disk. This is the last step that a full disk can fail.
  absl::Status Sync();
  // After Sync, takes the target's place. A symbolic link there is replaced, not followed.
  absl::Status Commit();

  // For a process that is about to die: removes all its pending files, and lets no more be created
  // or committed. Once any file has been committed it does nothing and returns false: the work is
  // as good as done, and should end with success. Thread-safe, but not for a signal handler.
  static bool DiscardAll();

 private:
  PendingFile(std::string target, std::string path, std::FILE* stream);

  std::string target_;
  std::string path_;
  std::FILE* stream_;
};

}  // namespace blasd::formats
