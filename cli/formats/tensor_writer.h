// Writes a .npy, .fvecs or .safetensors file.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "blasd/buffer.h"
#include "cli/formats/format.h"
#include "cli/formats/pending_file.h"
#include "cli/formats/tensor.h"

namespace blasd::formats {

// The caller adds the tensors of `contents` in order, then calls Sync and Commit. Until then
// whatever is at `path` stays as it was. Not thread-safe.
class TensorWriter {
 public:
  // Fails unless the format that `path` names can hold all of `contents`.
  static absl::StatusOr<TensorWriter> Create(const std::string& path, const Contents& contents);

  // Each takes the next tensor's elements, little-endian and in C order.
  ChunkSink Add(const Tensor& tensor);
  absl::Status Add(const Tensor& tensor, const ChunkSource& elements);

  absl::Status Sync() { return file_->Sync(); }
  absl::Status Commit() { return file_->Commit(); }

 private:
  TensorWriter(std::unique_ptr<PendingFile> file, const Format& format);

  std::unique_ptr<PendingFile> file_;
  const Format* format_;
};

}  // namespace blasd::formats
