// What each file format implements. Programs use TensorFile and TensorWriter instead.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "blasd/buffer.h"
#include "cli/formats/input_file.h"
#include "cli/formats/tensor.h"

namespace blasd::formats {

// No tensor is larger, so sums of a size and an offset cannot overflow.
inline constexpr int64_t kMaxTensorBytes = int64_t{1} << 60;

// Elements cross this interface little-endian and in C order, however the file stores them.
class Format {
 public:
  virtual ~Format() = default;

  // Safe on any bytes. After OK, the tensors' data fills the rest of the file exactly.
  virtual absl::StatusOr<Contents> ReadHeader(const InputFile& file) const = 0;
  // `file` must outlive the source. By default the elements lie at the tensor's offset as they are.
  virtual ChunkSource ReadElements(const InputFile& file, const Tensor& tensor) const;

  // What precedes the first tensor, or why this format cannot hold all of `contents`.
  virtual absl::StatusOr<std::string> MakeHeader(const Contents& contents) const = 0;
  // Takes a tensor's elements, and gives `file` their stored form. By default that is the same.
  virtual ChunkSink WriteElements(const Tensor& tensor, ChunkSink file) const;
};

const Format& Npy();
const Format& Fvecs();
const Format& Safetensors();

// By the extension, in any letter case.
absl::StatusOr<const Format*> FormatOf(const std::string& path);

// The bytes of a tensor whose `shape` came from a header, and so may be absurd.
absl::StatusOr<int64_t> CheckedBytes(const Shape& shape, int element_size);

// For the formats that hold one nameless array: its name, and whether `contents` is no more.
std::string StemOf(const InputFile& file);
absl::Status ExpectOneArray(const Contents& contents);

}  // namespace blasd::formats
