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
  // The same, but a shard that cannot be read is only listed in the contents' failures.
  static absl::StatusOr<TensorFile> OpenPartly(const std::string& path);

  const std::vector<Tensor>& tensors() const { return contents.tensors; }

  // The file that holds `tensor`, which is a shard's if there are shards.
  const std::string& PathOf(const Tensor& tensor) const {
    return contents.paths.empty() ? path : contents.paths[tensor.shard];
  }

  // How a message refers to `tensor`: by the file alone if it holds no other.
  std::string Label(const Tensor& tensor) const;

  std::string path;
  Contents contents;
};

}  // namespace blasd::formats
