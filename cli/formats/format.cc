#include "cli/formats/format.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/match.h"
#include "blasd/error.h"

namespace blasd::formats {
namespace {

constexpr size_t kMaxRank = 64;  // NumPy's.

}  // namespace

ChunkSource Format::ReadElements(const InputFile& file, const Tensor& tensor) const {
  return [&file, next = tensor.offset](std::span<std::byte> chunk) mutable {
    next += std::ssize(chunk);
    return file.Read(next - std::ssize(chunk), chunk);
  };
}

ChunkSink Format::WriteElements(const Tensor& /*tensor*/, ChunkSink file) const { return file; }

absl::StatusOr<const Format*> FormatOf(const std::string& path) {
  if (absl::EndsWithIgnoreCase(path, ".npy")) return &Npy();
  if (absl::EndsWithIgnoreCase(path, ".fvecs")) return &Fvecs();
  if (absl::EndsWithIgnoreCase(path, ".safetensors")) return &Safetensors();
  return Fail(Error::kInvalidValue, "the name must end in .npy, .fvecs or .safetensors");
}

absl::StatusOr<int64_t> CheckedBytes(const Shape& shape, int element_size) {
  if (shape.size() > kMaxRank) {
    return Fail(Error::kInvalidValue, "the shape has ", shape.size(), " axes; the limit is ",
                kMaxRank);
  }
  // A zero must not hide an overflow among the other sizes, which callers multiply too.
  int64_t bytes = element_size;
  for (const int64_t size : shape) {
    if (size < 0 || size > kMaxTensorBytes / bytes) {
      return Fail(Error::kInvalidValue, "no file can hold the shape ", ToText(shape));
    }
    bytes *= std::max<int64_t>(size, 1);
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : bytes;
}

std::string StemOf(const InputFile& file) { return std::filesystem::path(file.path()).stem(); }

absl::Status ExpectOneArray(const Contents& contents) {
  if (contents.tensors.size() != 1) {
    return Fail(Error::kInvalidValue, "this format holds one tensor, and there are ",
                contents.tensors.size(), "; use .safetensors");
  }
  if (!contents.metadata.empty()) {
    return Fail(Error::kInvalidValue, "this format cannot hold the metadata; use .safetensors");
  }
  return absl::OkStatus();
}

}  // namespace blasd::formats
