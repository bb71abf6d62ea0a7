#include "cli/formats/tensor_file.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "blasd/error.h"
#include "cli/formats/diagnostic.h"

namespace blasd::formats {
namespace {

// For a file that could not be read: what it is instead, if it is one of the usual mix-ups, or else
// `failure`. A good file may begin like any of these, so they are not looked for sooner.
absl::Status Diagnose(const InputFile& file, const absl::Status& failure) {
  if (file.size() == 0) return Fail(Error::kInvalidValue, "the file is empty");
  BLASD_ASSIGN_OR_RETURN(std::string start, file.ReadText(0, std::min<int64_t>(file.size(), 32)));
  start.resize(32);
  if (start.starts_with("version https://git-lfs")) {
    return Fail(Error::kInvalidValue, "it is a Git LFS pointer, not the data; run `git lfs pull`");
  }
  if (start.starts_with("PK\x03\x04")) {
    return Fail(Error::kInvalidValue,
                "it is a zip archive, such as an .npz or a PyTorch pickle; save the tensors as "
                ".npy or .safetensors");
  }
  const bool has_protocol = start[0] == '\x80' && start[1] >= 2 && start[1] <= 5 && start[2] != 0;
  if (has_protocol && start[8] != '{') {  // A .safetensors header's length can look the same.
    return Fail(Error::kInvalidValue,
                "it is a Python pickle, which could run code when read; save the tensors as .npy "
                "or .safetensors");
  }
  return failure;
}

double Widen(const std::byte* stored, const ElementType& type) {
  uint64_t bits = 0;
  std::memcpy(&bits, stored, type.size);
  if (type.kind == ElementType::Kind::kUnsigned) return static_cast<double>(bits);
  const int spare = 64 - 8 * type.size;
  return static_cast<double>(static_cast<int64_t>(bits << spare) >> spare);
}

}  // namespace

absl::StatusOr<TensorFile> TensorFile::Open(const std::string& path) {
  absl::StatusOr<std::unique_ptr<InputFile>> file = InputFile::Open(path);
  if (!file.ok()) return Within(path, file.status());
  const absl::StatusOr<const Format*> format = FormatOf(path);
  absl::StatusOr<Contents> contents = format.ok() ? (*format)->ReadHeader(**file) : format.status();
  if (!contents.ok()) return Within(path, Diagnose(**file, contents.status()));
  return TensorFile(*std::move(file), **format, *std::move(contents));
}

TensorFile::TensorFile(std::unique_ptr<InputFile> file, const Format& format, Contents contents)
    : file_(std::move(file)), format_(&format), contents_(std::move(contents)) {}

std::string TensorFile::Label(const Tensor& tensor) const {
  return tensors().size() == 1 ? path() : absl::StrCat(path(), ": tensor '", tensor.name, "'");
}

ChunkSource TensorFile::Elements(const Tensor& tensor) const {
  return [source = format_->ReadElements(*file_, tensor),
          path = path()](std::span<std::byte> chunk) { return Within(path, source(chunk)); };
}

ChunkSource TensorFile::Numbers(const Tensor& tensor) const {
  if (!tensor.type.is_integer()) return Elements(tensor);
  return [source = Elements(tensor), type = tensor.type](std::span<std::byte> chunk) {
    const size_t count = chunk.size() / sizeof(double);
    BLASD_RETURN_IF_ERROR(source(chunk.first(count * type.size)));
    // From the back, so that no integer is overwritten before it is read.
    for (size_t i = count; i-- > 0;) {
      const double number = Widen(&chunk[i * type.size], type);
      std::memcpy(&chunk[i * sizeof(double)], &number, sizeof(double));
    }
    return absl::OkStatus();
  };
}

}  // namespace blasd::formats
