// .safetensors: the header's length in 8 bytes, a JSON header, and the tensors' data end to end.

#include <algorithm>
#include <deque>
#include <functional>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "blasd/error.h"
#include "blasd/limits.h"
#include "cli/formats/diagnostic.h"
#include "cli/formats/format.h"
#include "cli/formats/json_reader.h"
#include "cli/formats/json_text.h"

namespace blasd::formats {
namespace {

using nlohmann::json;

constexpr int64_t kLengthBytes = 8;
constexpr const char* kMetadata = "__metadata__";

// Each takes over 100 bytes of memory, however few it has in the file.
constexpr size_t kMaxMetadataKeys = 1 << 19;
constexpr size_t kMaxTypeNameBytes = 64;

// False unless the value is a list of sizes. It keeps one more than a shape may have.
bool ReadSizes(JsonReader& reader, std::vector<int64_t>& sizes) {
  sizes.clear();
  bool are_sizes = true;
  const bool is_list = reader.ReadArray([&] {
    const std::optional<uint64_t> size = reader.ReadUnsigned();
    are_sizes &= size && *size <= kMaxTensorBytes;
    if (are_sizes && std::ssize(sizes) <= kMaxDimensions) sizes.push_back(*size);
  });
  return is_list && are_sizes;
}

// The format gains small floating types every year, so an unknown name is no error.
ElementType TypeNamed(const std::string& name) {
  for (const ElementType& type : ReadableTypes()) {
    if (!name.empty() && type.safetensors == name) return type;
  }
  return {.name = absl::AsciiStrToLower(name), .safetensors = name};
}

// Gives the offset of the tensor's data from the end of the header.
absl::StatusOr<int64_t> ReadEntry(JsonReader& reader, Tensor& tensor) {
  std::optional<std::string> type;
  std::vector<int64_t> range;
  bool has_shape = false;
  bool has_range = false;
  std::set<std::string> seen;
  reader.ReadObject([&](const std::string& key) {
    if (key == "dtype") {
      type = reader.ReadString();
    } else if (key == "shape") {
      has_shape = ReadSizes(reader, tensor.shape);
    } else if (key == "data_offsets") {
      has_range = ReadSizes(reader, range);
    } else {
      return static_cast<void>(reader.Skip());
    }
    if (!seen.insert(key).second) reader.Refuse(key + " is given twice");
  });
  BLASD_RETURN_IF_ERROR(reader.status());
  if (!type || type->size() > kMaxTypeNameBytes) {
    return Fail(Error::kInvalidValue, "dtype must be a type's name");
  }
  if (!has_shape) return Fail(Error::kInvalidValue, "shape must be a list of sizes");
  if (!has_range || range.size() != 2 || range.front() > range.back()) {
    return Fail(Error::kInvalidValue, "data_offsets must be [begin, end]");
  }
  tensor.type = TypeNamed(*type);
  tensor.bytes = range.back() - range.front();
  BLASD_ASSIGN_OR_RETURN(const int64_t bytes, CheckedBytes(tensor.shape, tensor.type));
  if (tensor.type.is_readable() && bytes != tensor.bytes) {
    return Fail(Error::kInvalidValue, tensor.type.name, " of shape ", ToText(tensor.shape),
                " takes ", bytes, " bytes, but data_offsets give it ", tensor.bytes);
  }
  return range.front();
}

void ReadMetadata(JsonReader& reader, Metadata& metadata) {
  if (reader.TakeNull()) return;
  const std::string rule = absl::StrCat(kMetadata, " must map strings to strings, each once");
  const bool is_object = reader.ReadObject([&](std::string key) {
    std::optional<std::string> value = reader.ReadString();
    if (!value || !metadata.emplace(std::move(key), *std::move(value)).second) reader.Refuse(rule);
    if (metadata.size() <= kMaxMetadataKeys) return;
    reader.Refuse(absl::StrCat(kMetadata, " has more than ", kMaxMetadataKeys, " keys"));
  });
  if (!is_object) reader.Refuse(rule);
}

struct Entry {
  Tensor tensor;
  int64_t offset = 0;  // From the end of the header.
};

absl::StatusOr<std::deque<Entry>> ReadEntries(Store& file, int64_t length, Metadata& metadata) {
  BLASD_ASSIGN_OR_RETURN(const std::string text, file.ReadText(kLengthBytes, length));
  JsonReader reader(text);
  std::deque<Entry> entries;
  const bool is_object = reader.ReadObject([&](std::string name) {
    if (name == kMetadata) return ReadMetadata(reader, metadata);
    auto& [tensor, offset] = entries.emplace_back();
    tensor.name = std::move(name);
    const absl::StatusOr<int64_t> start = ReadEntry(reader, tensor);
    offset = start.value_or(0);
    const absl::Status status =
        start.ok() ? file.ExpectAtLeast(kLengthBytes + length + offset + tensor.bytes)
                   : start.status();
    if (!status.ok())
      reader.Refuse(absl::StrCat("tensor ", Quoted(tensor.name), ": ", CauseOf(status)));
  });
  BLASD_RETURN_IF_ERROR(reader.Finish());
  if (!is_object) return Fail(Error::kInvalidValue, "it is not a JSON object");
  return entries;
}

absl::StatusOr<Metadata> MergedMetadata(const Contents& contents) {
  Metadata merged;
  for (const Metadata& shard : contents.metadata) {
    for (const auto& [key, value] : shard) {
      if (merged.emplace(key, value).first->second == value) continue;
      return Fail(Error::kInvalidValue, "it cannot hold the metadata, since the shards differ in '",
                  key, "'; use .safetensors.index.json");
    }
  }
  return merged;
}

class SafetensorsFormat final : public Format {
 public:
  absl::StatusOr<Contents> Read(const std::string& /*path*/, StorePtr file) const override {
    BLASD_ASSIGN_OR_RETURN(const uint64_t claimed, file->ReadNumber(0, kLengthBytes));
    if (claimed > kMaxHeaderJsonBytes) {
      return Fail(Error::kInvalidValue, "not a .safetensors file: the header claims ", claimed,
                  " bytes, and the limit is ", kMaxHeaderJsonBytes);
    }
    const auto length = static_cast<int64_t>(claimed);
    Contents contents;
    absl::StatusOr<std::deque<Entry>> entries = ReadEntries(*file, length, contents.metadata[0]);
    if (!entries.ok()) return WithContext("header", entries.status());
    const auto place = [](const Entry& entry) {
      return std::pair(entry.offset, entry.tensor.bytes);
    };
    if (!std::ranges::is_sorted(*entries, {}, place)) std::ranges::stable_sort(*entries, {}, place);

    const int64_t start = kLengthBytes + length;
    int64_t end = 0;
    contents.tensors.reserve(entries->size());
    for (; !entries->empty(); entries->pop_front()) {
      auto& [tensor, offset] = entries->front();
      if (offset != end) {
        return Fail(Error::kInvalidValue, "header: tensor ", Quoted(tensor.name),
                    offset < end ? " overlaps the data" : " leaves a gap", " before it");
      }
      tensor.open = std::bind_front(Slice, file, start + offset, tensor.bytes);
      end += tensor.bytes;
      contents.tensors.push_back(std::move(tensor));
    }
    BLASD_RETURN_IF_ERROR(ExpectDistinctNames(contents.tensors));
    BLASD_RETURN_IF_ERROR(file->ExpectSize(start + end));
    return contents;
  }

  absl::Status CanHold(const Contents& contents) const override {
    for (const Tensor& tensor : contents.tensors) {
      if (tensor.type.safetensors.empty()) {
        return Fail(Error::kInvalidValue, ".safetensors cannot hold ", tensor.type.name,
                    tensor.is_npy_file || !tensor.type.npy.empty() ? "; use .npy or .npz" : "");
      }
      if (tensor.name == kMetadata) {
        return Fail(Error::kInvalidValue, ".safetensors cannot hold a tensor named ", kMetadata);
      }
    }
    return MergedMetadata(contents).status();
  }

  absl::StatusOr<Draft> Create(const std::string& path, const Contents& contents) const override {
    json header = json::object();
    BLASD_ASSIGN_OR_RETURN(const Metadata metadata, MergedMetadata(contents));
    if (!metadata.empty()) header[kMetadata] = metadata;
    int64_t end = 0;
    for (const Tensor& tensor : contents.tensors) {
      header[tensor.name] = {{"dtype", tensor.type.safetensors},
                             {"shape", tensor.shape},
                             {"data_offsets", {end, end + tensor.bytes}}};
      end += tensor.bytes;
    }
    std::string text = DumpJson(header);
    // Readers that map the file want the data aligned.
    text.append((kLengthBytes - text.size() % kLengthBytes) % kLengthBytes, ' ');
    const uint64_t length = text.size();
    text.insert(0, reinterpret_cast<const char*>(&length), kLengthBytes);
    return DraftEndToEnd(path, text, contents);
  }
};

}  // namespace

const Format& Safetensors() {
  static const SafetensorsFormat kFormat;
  return kFormat;
}

}  // namespace blasd::formats
