// .fvecs, .ivecs and .bvecs: no header, only rows. Each is its length as a little-endian int32, and
// then that many f32, i32 or u8.

#include <algorithm>
#include <cstring>
#include <limits>
#include <utility>
#include <vector>

#include "blasd/error.h"
#include "cli/formats/format.h"

namespace blasd::formats {
namespace {

using Prefix = int32_t;
constexpr int64_t kPrefixBytes = sizeof(Prefix);

// The elements without their prefixes.
class Rows final : public Store {
 public:
  // A draft lacks the prefixes of the rows that are still to be written.
  Rows(StorePtr file, const Tensor& tensor, bool is_draft)
      : Store(tensor.bytes),
        file_(std::move(file)),
        row_length_(static_cast<Prefix>(tensor.shape.back())),
        row_bytes_(tensor.shape.back() * tensor.type.size),
        is_draft_(is_draft) {}

 private:
  absl::Status ReadAt(int64_t offset, std::span<std::byte> bytes) override {
    stored_.resize(InFile(offset + std::ssize(bytes)) - InFile(offset));
    BLASD_RETURN_IF_ERROR(file_->Read(InFile(offset), stored_));
    return ForEachRow(offset, bytes, [&](std::byte* prefix, std::byte* stored, auto row) {
      std::memcpy(row.data(), stored, row.size());
      if (prefix == nullptr || is_draft_ || std::memcmp(prefix, &row_length_, kPrefixBytes) == 0) {
        return absl::OkStatus();
      }
      return WrongPrefix(prefix, (offset + (row.data() - bytes.data())) / row_bytes_);
    });
  }

  absl::Status WriteAt(int64_t offset, std::span<const std::byte> bytes) override {
    stored_.resize(InFile(offset + std::ssize(bytes)) - InFile(offset));
    BLASD_RETURN_IF_ERROR(
        ForEachRow(offset, bytes, [&](std::byte* prefix, std::byte* stored, auto row) {
          if (prefix != nullptr) std::memcpy(prefix, &row_length_, kPrefixBytes);
          std::memcpy(stored, row.data(), row.size());
          return absl::OkStatus();
        }));
    return file_->Write(InFile(offset), stored_);
  }

  // Visits the part of each row that is in `bytes`, with the places in `stored_` of its prefix and
  // its elements. A part that does not begin its row has a null prefix.
  template <typename Byte, typename Visitor>
  absl::Status ForEachRow(int64_t offset, std::span<Byte> bytes, const Visitor& visit) {
    std::byte* stored = stored_.data();
    for (int64_t into_row = offset % row_bytes_; !bytes.empty(); into_row = 0) {
      std::byte* prefix = into_row == 0 ? std::exchange(stored, stored + kPrefixBytes) : nullptr;
      const int64_t length = std::min(std::ssize(bytes), row_bytes_ - into_row);
      BLASD_RETURN_IF_ERROR(visit(prefix, stored, bytes.first(length)));
      bytes = bytes.subspan(length);
      stored += length;
    }
    return absl::OkStatus();
  }

  // The offset in the file that follows the first `bytes` of elements.
  int64_t InFile(int64_t bytes) const {
    return bytes + (bytes + row_bytes_ - 1) / row_bytes_ * kPrefixBytes;
  }

  absl::Status WrongPrefix(const std::byte* stored, int64_t row) const {
    Prefix length = 0;
    std::memcpy(&length, stored, kPrefixBytes);
    return Fail(Error::kInvalidValue, "row ", row, " has ", length, " elements, but row 0 has ",
                row_length_);
  }

  StorePtr file_;
  Prefix row_length_;
  int64_t row_bytes_;
  bool is_draft_;
  std::vector<std::byte> stored_;
};

absl::StatusOr<Contents> ReadRows(const std::string& path, const StorePtr& file, const char* type) {
  Tensor tensor{.name = StemOf(path), .type = ElementTypeNamed(type)};
  BLASD_ASSIGN_OR_RETURN(const uint64_t prefix, file->ReadNumber(0, kPrefixBytes));
  const int64_t row_length = static_cast<Prefix>(prefix);
  if (row_length <= 0) {
    return Fail(Error::kInvalidValue, "not a file of vectors: row 0 claims ", row_length,
                " elements");
  }
  const int64_t stored_row = kPrefixBytes + row_length * tensor.type.size;
  if (file->size() % stored_row != 0) {
    return Fail(Error::kInvalidValue,
                "the file is cut short, or its rows differ in length: ", file->size(),
                " bytes are not whole rows of ", row_length, " elements");
  }
  tensor.shape = {file->size() / stored_row, row_length};
  tensor.bytes = tensor.length() * tensor.type.size;
  tensor.open = [file, tensor] { return std::make_shared<Rows>(file, tensor, /*is_draft=*/false); };
  return Contents{.tensors = {std::move(tensor)}, .is_one_array = true};
}

class IntegerRowsFormat final : public ReadOnlyFormat {
 public:
  explicit IntegerRowsFormat(const char* type) : type_(type) {}

  absl::StatusOr<Contents> Read(const std::string& path, StorePtr file) const override {
    return ReadRows(path, file, type_);
  }

 private:
  const char* type_;
};

class FvecsFormat final : public Format {
 public:
  absl::StatusOr<Contents> Read(const std::string& path, StorePtr file) const override {
    return ReadRows(path, file, "f32");
  }

  absl::Status CanHold(const Contents& contents) const override {
    BLASD_RETURN_IF_ERROR(ExpectOneArray(contents));
    const Tensor& tensor = contents.tensors.front();
    const size_t rank = tensor.shape.size();
    if (tensor.type.name != "f32" || rank < 1 || rank > 2 || tensor.length() == 0 ||
        tensor.shape.back() > std::numeric_limits<Prefix>::max()) {
      return Fail(Error::kInvalidValue, ".fvecs holds one or more rows of f32, not ",
                  tensor.type.name, " of shape ", ToText(tensor.shape));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Draft> Create(const std::string& path, const Contents& contents) const override {
    const Tensor& tensor = contents.tensors.front();
    const int64_t bytes = tensor.bytes + tensor.length() / tensor.shape.back() * kPrefixBytes;
    Draft draft;
    BLASD_ASSIGN_OR_RETURN(draft.files.emplace_back(), PendingFile::Create(path, "", bytes));
    draft.tensors = {
        std::make_shared<Rows>(draft.files.back()->store(), tensor, /*is_draft=*/true)};
    return draft;
  }
};

}  // namespace

const Format& Fvecs() {
  static const FvecsFormat kFormat;
  return kFormat;
}

const Format& Ivecs() {
  static const IntegerRowsFormat kFormat("i32");
  return kFormat;
}

const Format& Bvecs() {
  static const IntegerRowsFormat kFormat("u8");
  return kFormat;
}

}  // namespace blasd::formats
