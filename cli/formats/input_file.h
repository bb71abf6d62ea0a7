// A regular file, open for reading at any position.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "absl/status/statusor.h"

namespace blasd::formats {

// Thread-safe. Errors leave the path out: the caller adds it once, to these and to its own.
class InputFile {
 public:
  static absl::StatusOr<std::unique_ptr<InputFile>> Open(const std::string& path);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  const std::string& path() const { return path_; }
  int64_t size() const { return size_; }

  absl::Status Read(int64_t offset, std::span<std::byte> bytes) const;
  // Checks `length` against the file before it allocates, so it may come from a header.
  absl::StatusOr<std::string> ReadText(int64_t offset, int64_t length) const;
  // An unsigned little-endian number of `size` bytes, at most 8.
  absl::StatusOr<uint64_t> ReadNumber(int64_t offset, int size) const;

  // Fails if the file is cut short of `size` bytes, or holds more that would go unread.
  absl::Status ExpectSize(int64_t size) const;

 private:
  InputFile(std::string path, int descriptor);
  absl::Status ExpectAtLeast(int64_t size) const;

  std::string path_;
  int descriptor_;
  int64_t size_ = 0;
};

}  // namespace blasd::formats
