#include "cli/formats/format.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "blasd/error.h"
#include "blasd/limits.h"
#include "cli/formats/diagnostic.h"

namespace blasd::formats {

absl::Status ReadOnlyFormat::CanHold(const Contents& /*contents*/) const {
  return Fail(Error::kInvalidValue,
              "blasd reads this format, but does not write it; use .safetensors, .npy or .npz");
}

absl::StatusOr<Draft> ReadOnlyFormat::Create(const std::string& path,
                                             const Contents& contents) const {
  return WithContext(path, CanHold(contents));
}

absl::StatusOr<const Format*> FormatOf(const std::string& path) {
  static constexpr std::pair<const char*, const Format& (*)()> kExtensions[] = {
      {".npy", Npy},      {".npz", Npz},     {".fvecs", Fvecs},
      {".ivecs", Ivecs},  {".bvecs", Bvecs}, {".safetensors", Safetensors},
      {".pt", PyTorch},   {".pth", PyTorch}, {".pth.tar", PyTorch},
      {".ckpt", PyTorch}, {".bin", PyTorch}, {".gguf", Gguf},
      {".json", Shards}};
  for (const auto& [extension, format] : kExtensions) {
    if (absl::EndsWithIgnoreCase(path, extension)) return &format();
  }
  return Fail(Error::kInvalidValue,
              "the name must end in .npy, .npz, .fvecs, .safetensors or .safetensors.index.json, "
              "or for an input in .pt, .pth, .bin, .ckpt, .gguf, .ivecs or .bvecs");
}

absl::StatusOr<int64_t> CheckedBytes(const Shape& shape, const ElementType& type) {
  if (std::ssize(shape) > kMaxDimensions) {
    return Fail(Error::kInvalidValue, "the shape has more than ", kMaxDimensions, " axes");
  }
  // A zero must not hide an overflow among the other sizes, which callers multiply too.
  int64_t bytes = type.size;
  for (const int64_t size : shape) {
    if (size < 0 || size > kMaxTensorBytes / bytes) {
      return Fail(Error::kInvalidValue, "no file can hold the shape ", ToText(shape));
    }
    bytes *= std::max<int64_t>(size, 1);
  }
  if (std::ranges::count(shape, 0) > 0) return 0;
  if (bytes / type.size % type.block == 0) return bytes / type.block;
  return Fail(Error::kInvalidValue, type.name, " is stored in blocks of ", type.block,
              " elements, which the shape ", ToText(shape), " does not fill");
}

absl::Status ExpectDistinctNames(const std::vector<Tensor>& tensors) {
  absl::flat_hash_set<absl::string_view> names(tensors.size());
  for (const Tensor& tensor : tensors) {
    if (names.insert(tensor.name).second) continue;
    return Fail(Error::kInvalidValue, "two tensors are named ", Quoted(tensor.name));
  }
  return absl::OkStatus();
}

std::string PlaceOf(const std::string& path) {
  const std::filesystem::path given = path;
  std::error_code error;
  const auto folder = std::filesystem::canonical(given.parent_path() / ".", error);
  return error ? given : folder / given.filename();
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
