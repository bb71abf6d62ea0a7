// Opens any bytes as a tensor file. What opens must read the same in any order, and again after it
// has been written. An input's first byte is its format; BLASD_FUZZ_FORMAT=npz,pt keeps to some.

#include <array>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/formats/conversions.h"
#include "cli/formats/draft.h"
#include "cli/formats/quantised.h"
#include "cli/formats/tensor_file.h"
#include "tests/fuzz/temporary_folder.h"

namespace blasd::formats {
namespace {

constexpr std::array kExtensions = {"npy", "npz",  "fvecs", "safetensors", "safetensors.index.json",
                                    "pt",  "gguf", "ivecs", "bvecs"};
constexpr int64_t kMaxBytesRead = 1 << 20;

void Require(bool holds, const std::string& what) {
  if (holds) return;
  std::cerr << "It should hold that " << what << '\n';
  std::abort();
}

void RequireOk(const absl::Status& status) { Require(status.ok(), "no " + status.ToString()); }

// The second half comes first if `backwards`.
absl::StatusOr<std::string> Elements(const Tensor& tensor, bool backwards) {
  const StorePtr store = tensor.open();
  Require(store->size() == tensor.bytes, "a tensor's store has its size");
  const int64_t cut = backwards ? tensor.bytes / tensor.type.size / 2 * tensor.type.size : 0;
  BLASD_ASSIGN_OR_RETURN(const std::string second, store->ReadText(cut, tensor.bytes - cut));
  BLASD_ASSIGN_OR_RETURN(const std::string first, store->ReadText(0, cut));
  return first + second;
}

// From any element on, they are the same as when all are read.
void RequireNumbers(const Tensor& tensor) {
  const StorePtr numbers = AsNumbers(tensor.open(), tensor.type);
  const int64_t size = SizeOf(tensor.type.computed_as);
  Require(numbers->size() == tensor.length() * size, "there is a number for each element");
  const absl::StatusOr<std::string> all = numbers->ReadText(0, numbers->size());
  RequireOk(all.status());
  const int64_t third = tensor.length() / 3 * size;
  const absl::StatusOr<std::string> part = numbers->ReadText(third, third);
  Require(part.ok() ? *part == all->substr(third, third) : !tensor.random_access,
          "a part is as in the whole");
}

void RequireRoundTrip(const TensorFile& file, const std::vector<std::string>& elements) {
  const TemporaryFolder folder;
  const std::string path = folder.Path(std::filesystem::path(file.path).filename());
  absl::StatusOr<Draft> draft = Draft::Create(path, file.contents);
  if (!draft.ok()) return;
  for (size_t i = 0; i < elements.size(); ++i) {
    RequireOk(draft->tensors[i]->Write(0, std::as_bytes(std::span(elements[i]))));
  }
  RequireOk(draft->Sync());
  RequireOk(PendingFile::CommitAll(draft->files, nullptr));

  const absl::StatusOr<TensorFile> copy = TensorFile::Open(path);
  RequireOk(copy.status());
  Require(copy->tensors().size() == elements.size(), "a copy has every tensor");
  Require(copy->contents.metadata == file.contents.metadata, "a copy has the metadata");
  for (size_t i = 0; i < elements.size(); ++i) {
    const Tensor& before = file.tensors()[i];
    const Tensor& after = copy->tensors()[i];
    Require(after.name == before.name && after.type.name == before.type.name &&
                after.shape == before.shape && Elements(after, false).value() == elements[i],
            "a copy of '" + before.name + "' is the same");
  }
}

void Exercise(const std::string& path) {
  const absl::StatusOr<TensorFile> file = TensorFile::Open(path);
  if (!file.ok()) {
    const std::string stem = path.substr(0, path.rfind("/x") + 2);  // It may be another part's.
    Require(file.status().message().find(stem) != std::string::npos, "an error names the file");
    return;
  }
  std::vector<std::string> elements;
  int64_t bytes = 0;
  for (const Tensor& tensor : file->tensors()) {
    if ((bytes += tensor.bytes) > kMaxBytesRead) return;
    const absl::StatusOr<std::string> forwards = Elements(tensor, false);
    const absl::StatusOr<std::string> backwards = Elements(tensor, true);
    // A view may end before a fault in its compressed storage, which other orders unpack whole.
    const bool may_be_view = path.ends_with(".pt") && !tensor.random_access;
    Require(may_be_view || forwards.ok() == backwards.ok(), "a fault shows in any order");
    if (!forwards.ok() || !backwards.ok()) return;
    Require(*forwards == *backwards, "the order of reading makes no difference");
    if (tensor.type.is_readable()) RequireNumbers(tensor);
    if (tensor.type.kind == ElementType::Kind::kQuantised) RequireNumbers(ScalesOf(tensor));
    elements.push_back(*forwards);
  }
  RequireRoundTrip(*file, elements);
}

// With the shards a.safetensors and b.safetensors for an index to name.
const TemporaryFolder& InputFolder() {
  static const TemporaryFolder kFolder;
  for (const std::string name : {"a", "b"}) {
    if (std::filesystem::exists(kFolder.Path(name + ".safetensors"))) continue;
    const std::string header =
        absl::StrCat("{\"", name, R"(":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}})");
    std::string length(8, '\0');
    length[0] = static_cast<char>(header.size());
    kFolder.Save(name + ".safetensors", length + header + "1234");
  }
  return kFolder;
}

}  // namespace
}  // namespace blasd::formats

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  constexpr int kNotForTheCorpus = -1;
  if (size == 0 || data[0] >= blasd::formats::kExtensions.size()) return kNotForTheCorpus;
  const std::string extension = blasd::formats::kExtensions[data[0]];
  const char* only = std::getenv("BLASD_FUZZ_FORMAT");
  if (only != nullptr &&
      absl::StrCat(",", only, ",").find("," + extension + ",") == std::string::npos)
    return kNotForTheCorpus;
  const std::string_view bytes(reinterpret_cast<const char*>(data) + 1, size - 1);
  const std::string stem = extension == "gguf" ? "x-00001-of-00002." : "x.";
  blasd::formats::Exercise(blasd::formats::InputFolder().Save(stem + extension, bytes));
  return 0;
}
