#include "cli/formats/format.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/match.h"
#include "blasd/error.h"

namespace blasd::formats {
namespace {

constexpr size_t kMaxRank = 64;  // NumPy's.

}  // namespace

absl::StatusOr<const Format*> FormatOf(const std::string& path) {
  if (absl::EndsWithIgnoreCase(path, ".npy")) return &Npy();
  if (absl::EndsWithIgnoreCase(path, ".npz")) return &Npz();
  if (absl::EndsWithIgnoreCase(path, ".fvecs")) return &Fvecs();
  if (absl::EndsWithIgnoreCase(path, ".safetensors")) return &Safetensors();
  if (absl::EndsWithIgnoreCase(path, ".json")) return &Shards();
  return Fail(Error::kInvalidValue,
              "the name must end in .npy, .npz, .fvecs, .safetensors or .safetensors.index.json");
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

std::string StemOf(const std::string& path) { return std::filesystem::path(path).stem(); }

absl::Status ExpectNoMetadata(const Contents& contents) {
  if (std::ranges::all_of(contents.metadata, &Metadata::empty)) return absl::OkStatus();
  return Fail(Error::kInvalidValue, "it cannot hold the metadata; use .safetensors");
}

absl::Status ExpectOneArray(const Contents& contents) {
  if (contents.tensors.size() == 1) return ExpectNoMetadata(contents);
  return Fail(Error::kInvalidValue, "it holds one tensor, and there are ", contents.tensors.size(),
              "; use .safetensors or .npz");
}

absl::StatusOr<Draft> DraftEndToEnd(const std::string& path, const std::string& header,
                                    const Contents& contents) {
  int64_t data_bytes = 0;
  for (const Tensor& tensor : contents.tensors) data_bytes += tensor.bytes;
  Draft draft;
  BLASD_ASSIGN_OR_RETURN(draft.files.emplace_back(), PendingFile::Create(path, header, data_bytes));
  const StorePtr file = draft.files.back()->store();
  int64_t offset = std::ssize(header);
  for (const Tensor& tensor : contents.tensors) {
    draft.tensors.push_back(Slice(file, offset, tensor.bytes));
    offset += tensor.bytes;
  }
  return draft;
}

}  // namespace blasd::formats
