// .safetensors: the header's length in 8 bytes, a JSON header, and the tensors' data end to end.

#include <algorithm>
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
constexpr uint64_t kMaxHeaderBytes = 100'000'000;  // The format's own limit.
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

absl::StatusOr<Tensor> ParseEntry(const std::string& name, const json& entry, int64_t data_start) {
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
                .bytes = range->back() - range->front(),
                .offset = data_start + range->front()};
  BLASD_ASSIGN_OR_RETURN(const int64_t bytes, CheckedBytes(tensor.shape, tensor.type.size));
  if (tensor.type.kind != ElementType::Kind::kUnreadable && bytes != tensor.bytes) {
    return Fail(Error::kInvalidValue, tensor.type.name, " of shape ", ToText(tensor.shape),
                " takes ", bytes, " bytes, but data_offsets give it ", tensor.bytes);
  }
  return tensor;
}

absl::StatusOr<Contents> ParseEntries(const json& header, int64_t data_start) {
  if (!header.is_object()) return Fail(Error::kInvalidValue, "it is not a JSON object");
  Contents contents;
  for (const auto& [name, entry] : header.items()) {
    if (name != kMetadata) {
      absl::StatusOr<Tensor> tensor = ParseEntry(name, entry, data_start);
      if (!tensor.ok()) return Within(absl::StrCat("tensor '", name, "'"), tensor.status());
      contents.tensors.push_back(*std::move(tensor));
    } else if (entry.is_object() && std::ranges::all_of(entry, &json::is_string)) {
      entry.get_to(contents.metadata);
    } else if (!entry.is_null()) {
      return Fail(Error::kInvalidValue, kMetadata, " must map strings to strings");
    }
  }
  std::ranges::sort(contents.tensors, {},
                    [](const Tensor& t) { return std::tie(t.offset, t.bytes, t.name); });
  return contents;
}

class SafetensorsFormat final : public Format {
 public:
  absl::StatusOr<Contents> ReadHeader(const InputFile& file) const override {
    BLASD_ASSIGN_OR_RETURN(const uint64_t claimed, file.ReadNumber(0, kLengthBytes));
    if (claimed > kMaxHeaderBytes) {
      return Fail(Error::kInvalidValue, "not a .safetensors file: the header claims ", claimed,
                  " bytes, and the format allows ", kMaxHeaderBytes);
    }
    const auto length = static_cast<int64_t>(claimed);
    BLASD_ASSIGN_OR_RETURN(const std::string text, file.ReadText(kLengthBytes, length));
    const absl::StatusOr<json> header = ParseJson(text);
    if (!header.ok()) return Within("header", header.status());
    int64_t end = kLengthBytes + length;
    absl::StatusOr<Contents> contents = ParseEntries(*header, end);
    if (!contents.ok()) return Within("header", contents.status());

    for (const Tensor& tensor : contents->tensors) {
      if (tensor.offset != end) {
        return Fail(Error::kInvalidValue, "header: tensor '", tensor.name, "' ",
                    tensor.offset < end ? "overlaps the data" : "leaves a gap", " before it");
      }
      end += tensor.bytes;
    }
    BLASD_RETURN_IF_ERROR(file.ExpectSize(end));
    return contents;
  }

  absl::StatusOr<std::string> MakeHeader(const Contents& contents) const override {
    json header = json::object();
    if (!contents.metadata.empty()) header[kMetadata] = contents.metadata;
    int64_t end = 0;
    for (const Tensor& tensor : contents.tensors) {
      if (tensor.type.safetensors.empty()) {
        return Fail(Error::kInvalidValue, ".safetensors cannot hold ", tensor.type.name,
                    "; use .npy");
      }
      if (tensor.name == kMetadata) {
        return Fail(Error::kInvalidValue, ".safetensors cannot hold a tensor named ", kMetadata);
      }
      header[tensor.name] = {{"dtype", tensor.type.safetensors},
                             {"shape", tensor.shape},
                             {"data_offsets", {end, end + tensor.bytes}}};
      end += tensor.bytes;
    }
    // A name taken from a file's stem need not be UTF-8.
    std::string text = header.dump(-1, ' ', /*ensure_ascii=*/false, json::error_handler_t::replace);
    // Readers that map the file want the data aligned.
    text.append((kLengthBytes - text.size() % kLengthBytes) % kLengthBytes, ' ');
    const uint64_t length = text.size();
    return std::string(reinterpret_cast<const char*>(&length), kLengthBytes) + text;
  }
};

}  // namespace

const Format& Safetensors() {
  static const SafetensorsFormat kFormat;
  return kFormat;
}

}  // namespace blasd::formats
