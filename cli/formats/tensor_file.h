// A file of tensors, in any of the formats, open for reading.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/formats/tensor.h"

namespace blasd::formats {

// Only the header is kept in memory. Every error names the file, those of the tensors' stores too.
// Pointers to the tensors stay valid when this object moves.
struct TensorFile {
  static absl::StatusOr<TensorFile> Open(const std::string& path);

  const std::vector<Tensor>& tensors() const { return contents.tensors; }

  // How a message refers to `tensor`: by the file alone if it holds no other.
  std::string Label(const Tensor& tensor) const;

  std::string path;
  Contents contents;
};

}  // namespace blasd::formats
