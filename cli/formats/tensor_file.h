// Reads a .npy, .fvecs or .safetensors file.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "blasd/buffer.h"
#include "cli/formats/format.h"
#include "cli/formats/input_file.h"
#include "cli/formats/tensor.h"

namespace blasd::formats {

// Only the header is kept in memory. Every error names the file. Sources and pointers to tensors
// are valid for as long as this object, also when it moves or the file is replaced on disk.
class TensorFile {
 public:
  static absl::StatusOr<TensorFile> Open(const std::string& path);

  const std::string& path() const { return file_->path(); }
  const Contents& contents() const { return contents_; }
  const std::vector<Tensor>& tensors() const { return contents_.tensors; }

  // How a message refers to `tensor`: by the file alone if it holds no other.
  std::string Label(const Tensor& tensor) const;

  // The tensor's elements, little-endian and in C order.
  ChunkSource Elements(const Tensor& tensor) const;
  // The same as `type.computed_as`, for a tensor of a readable type: integers become f64.
  ChunkSource Numbers(const Tensor& tensor) const;

 private:
  TensorFile(std::unique_ptr<InputFile> file, const Format& format, Contents contents);

  std::unique_ptr<InputFile> file_;
  const Format* format_;
  Contents contents_;
};

}  // namespace blasd::formats
