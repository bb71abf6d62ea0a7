// A regular file, as a store.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "cli/formats/store.h"

namespace blasd::formats {

// Errors leave the path out: the caller adds it once, to these and to its own.
class DiskFile final : public Store {
 public:
  // For reading. What is read stays the same when the file is replaced on disk.
  static absl::StatusOr<StorePtr> Open(const std::string& path);

  // Takes `descriptor` over.
  DiskFile(int descriptor, int64_t size) : Store(size), descriptor_(descriptor) {}
  ~DiskFile() override;

  int descriptor() const { return descriptor_; }

 private:
  absl::Status ReadAt(int64_t offset, std::span<std::byte> bytes) override;
  absl::Status WriteAt(int64_t offset, std::span<const std::byte> bytes) override;

  int descriptor_;
};

}  // namespace blasd::formats
