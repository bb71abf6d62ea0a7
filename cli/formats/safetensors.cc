// .safetensors: the header's length in 8 bytes, a JSON header, and the tensors' data end to end.

#include <algorithm>
#include <functional>
#include <optional>
#include <tuple>
#include <utility>

#include "absl/strings/ascii.h"
#include "blasd/error.h"
#include "cli/formats/diagnostic.h"
#include "cli/formats/format.h"
#include "cli/formats/json_text.h"

namespace blasd::formats {
namespace {

using nlohmann::json;

constexpr int64_t kLengthBytes = 8;
constexpr const char* kMetadata = "__metadata__";

std::optional<std::vector<int64_t>> Sizes(const json& entry, const char* key) {
  if (!entry.contains(key) || !entry[key].is_array()) return std::nullopt;
  std::vector<int64_t> sizes;
  for (const json& size : entry[key]) {
    if (!size.is_number_unsigned() || size.get<uint64_t>() > kMaxTensorBytes) return std::nullopt;
    sizes.push_back(size.get<int64_t>());
  }
  return sizes;
}

// The format gains small floating types every year, so an unknown name is no error.
ElementType TypeNamed(const std::string& name) {
  for (const ElementType& type : ReadableTypes()) {
    if (!name.empty() && type.safetensors == name) return type;
  }
  return {.name = absl::AsciiStrToLower(name), .safetensors = name};
}

struct Entry {
  Tensor tensor;
  int64_t offset;  // From the end of the header.
};

absl::StatusOr<Entry> ParseEntry(const std::string& name, const json& entry) {
  const std::optional<Shape> shape = Sizes(entry, "shape");
  const std::optional<std::vector<int64_t>> range = Sizes(entry, "data_offsets");
  if (!entry.contains("dtype") || !entry["dtype"].is_string()) {
    return Fail(Error::kInvalidValue, "dtype must be a string");
  }
  if (!shape) return Fail(Error::kInvalidValue, "shape must be a list of sizes");
  if (!range || range->size() != 2 || range->front() > range->back()) {
    return Fail(Error::kInvalidValue, "data_offsets must be [begin, end]");
  }
  Tensor tensor{.name = name,
                .type = TypeNamed(entry["dtype"].get<std::string>()),
                .shape = *shape,
                .bytes = range->back() - range->front()};
  BLASD_ASSIGN_OR_RETURN(const int64_t bytes, CheckedBytes(tensor.shape, tensor.type.size));
  if (tensor.type.is_readable() && bytes != tensor.bytes) {
    return Fail(Error::kInvalidValue, tensor.type.name, " of shape ", ToText(tensor.shape),
                " takes ", bytes, " bytes, but data_offsets give it ", tensor.bytes);
  }
  return Entry{std::move(tensor), range->front()};
}

// In the order of their data.
absl::StatusOr<std::vector<Entry>> ParseEntries(const std::string& text, Metadata& metadata) {
  BLASD_ASSIGN_OR_RETURN(const json header, ParseJson(text));
  if (!header.is_object()) return Fail(Error::kInvalidValue, "it is not a JSON object");
  std::vector<Entry> entries;
  for (const auto& [name, fields] : header.items()) {
    if (name != kMetadata) {
      absl::StatusOr<Entry> entry = ParseEntry(name, fields);
      if (!entry.ok()) return WithContext(absl::StrCat("tensor '", name, "'"), entry.status());
      entries.push_back(*std::move(entry));
    } else if (fields.is_object() && std::ranges::all_of(fields, &json::is_string)) {
      fields.get_to(metadata);
    } else if (!fields.is_null()) {
      return Fail(Error::kInvalidValue, kMetadata, " must map strings to strings");
    }
  }
  std::ranges::sort(entries, {}, [](const Entry& entry) {
    return std::tie(entry.offset, entry.tensor.bytes, entry.tensor.name);
  });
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
    if (claimed > kMaxJsonBytes) {
      return Fail(Error::kInvalidValue,
                  "not a .safetensors file that blasd reads: the header claims ", claimed,
                  " bytes, and the limit is ", kMaxJsonBytes);
    }
    const auto length = static_cast<int64_t>(claimed);
    BLASD_ASSIGN_OR_RETURN(const std::string text, file->ReadText(kLengthBytes, length));
    Contents contents;
    absl::StatusOr<std::vector<Entry>> entries = ParseEntries(text, contents.metadata.front());
    if (!entries.ok()) return WithContext("header", entries.status());

    const int64_t start = kLengthBytes + length;
    int64_t end = 0;
    contents.tensors.reserve(entries->size());
    for (auto& [tensor, offset] : *entries) {
      if (offset != end) {
        return Fail(Error::kInvalidValue, "header: tensor '", tensor.name, "' ",
                    offset < end ? "overlaps the data" : "leaves a gap", " before it");
      }
      tensor.open = std::bind_front(Slice, file, start + offset, tensor.bytes);
      end += tensor.bytes;
      contents.tensors.push_back(std::move(tensor));
    }
    BLASD_RETURN_IF_ERROR(file->ExpectSize(start + end));
    return contents;
  }

  absl::Status CanHold(const Contents& contents) const override {
    for (const Tensor& tensor : contents.tensors) {
      if (tensor.type.safetensors.empty()) {
        return Fail(Error::kInvalidValue, ".safetensors cannot hold ", tensor.type.name,
                    "; use .npy or .npz");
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
