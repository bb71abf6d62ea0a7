// The file that holds one named buffer: its name and its bytes. docs/storage.md defines the format,
// and every later release must read what any earlier one wrote.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "blasd/dtype.h"
#include "server/store/folder.h"

namespace blasd::server {

// In hexadecimal.
std::string Sha256(std::string_view bytes);
// What the name of a buffer's file starts with.
std::string KeyOf(const std::string& tenant, const std::string& name);

// What the name of a file ends with, so that one rename changes it.
enum class FileState : uint8_t {
  kCurrent,  // It holds every write that has run.
  kStale,    // The buffer may have been written since.
  kDraft,    // It is being written, and means nothing.
};

struct FileName {
  // Empty for a file that is not the store's.
  static std::optional<FileName> Parse(const std::string& text);
  std::string Text() const;

  std::string key;
  FileState state = FileState::kCurrent;
};

struct FileHeader {
  int64_t data_bytes() const { return length * SizeOf(type); }

  std::string tenant;
  std::string name;
  DType type = DType::kF32;
  int64_t length = 0;
  std::vector<int64_t> shape;
  absl::Time saved;  // When the buffer had this content.
};

// Call Begin, then Add for each block of the data, then End. For one thread.
class BufferWriter {
 public:
  explicit BufferWriter(File& file) : file_(file) {}

  // `request_ids` are those of the jobs that may have written the data.
  absl::Status Begin(const FileHeader& header, const std::vector<std::string>& request_ids);
  // All but the last block have ChunkBytesOf(header.type) bytes.
  absl::Status Add(std::span<const std::byte> block);
  absl::Status End();

 private:
  File& file_;
  uint64_t seed_ = 0;
  int64_t block_bytes_ = 0;
  int64_t bytes_left_ = 0;
  std::string checksums_;
  std::string request_ids_;
};

// For one thread. A damaged file is DATA_LOSS, whatever it holds.
class BufferReader {
 public:
  // Reads and checks only the header.
  static absl::StatusOr<BufferReader> Open(Folder& folder, const FileName& name);

  const FileHeader& header() const { return header_; }
  // Whether the file is as long as its header says.
  absl::Status CheckSize() const;
  // It checks the size too, and comes before the first NextBlock.
  absl::StatusOr<std::vector<std::string>> ReadRequestIds();
  // Checked bytes, which stay valid until the next call. Call it until it has given all the data.
  absl::StatusOr<std::span<const std::byte>> NextBlock();

 private:
  BufferReader() = default;

  absl::Status ReadHeader();
  absl::StatusOr<std::string> ReadBytes(int64_t offset, int64_t count);
  absl::Status Damaged(const std::string& cause) const;
  int64_t blocks() const { return (header_.data_bytes() + block_bytes_ - 1) / block_bytes_; }

  FileName name_;
  std::unique_ptr<File> file_;
  FileHeader header_;
  uint64_t seed_ = 0;
  int64_t size_ = 0;
  int64_t header_bytes_ = 0;
  int64_t block_bytes_ = 0;
  int64_t request_id_bytes_ = 0;
  std::vector<uint64_t> checksums_;
  std::vector<std::byte> block_;
  int64_t next_block_ = 0;
};

}  // namespace blasd::server
