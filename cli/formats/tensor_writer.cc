#include "cli/formats/tensor_writer.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "blasd/error.h"
#include "cli/formats/diagnostic.h"

namespace blasd::formats {
namespace {

constexpr int64_t kChunkBytes = int64_t{1} << 20;  // Whole elements of every type.

}  // namespace

absl::StatusOr<TensorWriter> TensorWriter::Create(const std::string& path,
                                                  const Contents& contents) {
  const absl::StatusOr<const Format*> format = FormatOf(path);
  if (!format.ok()) return Within(path, format.status());
  const absl::StatusOr<std::string> header = (*format)->MakeHeader(contents);
  if (!header.ok()) return Within(path, header.status());
  BLASD_ASSIGN_OR_RETURN(std::unique_ptr<PendingFile> file, PendingFile::Create(path));
  BLASD_RETURN_IF_ERROR(file->Append(std::as_bytes(std::span(*header))));
  return TensorWriter(std::move(file), **format);
}

TensorWriter::TensorWriter(std::unique_ptr<PendingFile> file, const Format& format)
    : file_(std::move(file)), format_(&format) {}

ChunkSink TensorWriter::Add(const Tensor& tensor) {
  return format_->WriteElements(tensor, [file = file_.get()](std::span<const std::byte> bytes) {
    return file->Append(bytes);
  });
}

absl::Status TensorWriter::Add(const Tensor& tensor, const ChunkSource& elements) {
  const ChunkSink sink = Add(tensor);
  std::vector<std::byte> chunk;
  for (int64_t left = tensor.bytes; left > 0; left -= kChunkBytes) {
    chunk.resize(std::min(left, kChunkBytes));
    BLASD_RETURN_IF_ERROR(elements(chunk));
    BLASD_RETURN_IF_ERROR(sink(chunk));
  }
  return absl::OkStatus();
}

}  // namespace blasd::formats
