// All the file calls that the store makes. Tests replace them, to fail each and to lose power.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace blasd::server {

// For one thread at a time. Calls block, and fail with STORAGE_ERROR.
class File {
 public:
  virtual ~File() = default;

  virtual absl::StatusOr<int64_t> Size() = 0;
  // Fills all of `bytes`.
  virtual absl::Status Read(int64_t offset, std::span<std::byte> bytes) = 0;
  virtual absl::Status Append(std::span<const std::byte> bytes) = 0;
  // Until it has succeeded, a power cut may leave anything in the file.
  virtual absl::Status Sync() = 0;
};

// Thread-safe. Calls block, and fail with STORAGE_ERROR. It must outlive its files.
class Folder {
 public:
  virtual ~Folder() = default;

  virtual absl::StatusOr<std::vector<std::string>> List() = 0;
  virtual absl::StatusOr<bool> Has(const std::string& name) = 0;
  virtual absl::StatusOr<std::unique_ptr<File>> Open(const std::string& name) = 0;
  // An empty file. It fails at once if the disk has no room for `bytes`.
  virtual absl::StatusOr<std::unique_ptr<File>> Create(const std::string& name, int64_t bytes) = 0;
  // Replaces `to` in one step. False if there is no `from`.
  virtual absl::StatusOr<bool> Rename(const std::string& from, const std::string& to) = 0;
  // It is OK if there is no such file.
  virtual absl::Status Remove(const std::string& name) = 0;
  // Until it has succeeded, a power cut may undo any of the last three.
  virtual absl::Status Sync() = 0;
};

// The private folder `buffers` in `data`. Both are made if they are missing. It fails unless the
// folder is writable, and no other Folder in any process has it open.
absl::StatusOr<std::unique_ptr<Folder>> OpenDataFolder(const std::string& data);

// Of the folders that OpenDataFolder gave in this process.
struct DiskActivity {
  int64_t calls_begun = 0;
  int64_t calls_ended = 0;
};
DiskActivity ReadDiskActivity();

}  // namespace blasd::server
