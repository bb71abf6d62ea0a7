// .fvecs: no header, only rows. Each is its length as a little-endian int32, then that many f32.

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
constexpr int64_t kElementBytes = sizeof(float);

// The elements without their prefixes.
class Rows final : public Store {
 public:
  // A draft lacks the prefixes of the rows that are still to be written.
  Rows(StorePtr file, const Tensor& tensor, bool is_draft)
      : Store(tensor.bytes),
        file_(std::move(file)),
        row_bytes_(tensor.shape.back() * kElementBytes),
        is_draft_(is_draft) {}

 private:
  absl::Status ReadAt(int64_t offset, std::span<std::byte> bytes) override {
    stored_.resize(InFile(offset + std::ssize(bytes)) - InFile(offset));
    BLASD_RETURN_IF_ERROR(file_->Read(InFile(offset), stored_));
    return ForEachRow(offset, bytes, [&](std::byte* stored, int64_t at, std::span<std::byte> row) {
      std::memcpy(row.data(), stored, row.size());
      if (at % row_bytes_ != 0 || is_draft_) return absl::OkStatus();
      return CheckPrefix(stored - kPrefixBytes, at / row_bytes_);
    });
  }

  absl::Status WriteAt(int64_t offset, std::span<const std::byte> bytes) override {
    stored_.resize(InFile(offset + std::ssize(bytes)) - InFile(offset));
    const auto length = static_cast<Prefix>(row_bytes_ / kElementBytes);
    BLASD_RETURN_IF_ERROR(ForEachRow(offset, bytes, [&](std::byte* stored, int64_t at, auto row) {
      if (at % row_bytes_ == 0) std::memcpy(stored - kPrefixBytes, &length, kPrefixBytes);
      std::memcpy(stored, row.data(), row.size());
      return absl::OkStatus();
    }));
    return file_->Write(InFile(offset), stored_);
  }

  // Visits the part of each row that is in `bytes`, with its place in `stored_` and its offset.
  template <typename Byte, typename Visitor>
  absl::Status ForEachRow(int64_t offset, std::span<Byte> bytes, const Visitor& visit) {
    std::byte* stored = stored_.data();
    while (!bytes.empty()) {
      const int64_t into_row = offset % row_bytes_;
      if (into_row == 0) stored += kPrefixBytes;
      const int64_t length = std::min(std::ssize(bytes), row_bytes_ - into_row);
      BLASD_RETURN_IF_ERROR(visit(stored, offset, bytes.first(length)));
      bytes = bytes.subspan(length);
      stored += length;
      offset += length;
    }
    return absl::OkStatus();
  }

  // The offset in the file that follows the first `bytes` of elements.
  int64_t InFile(int64_t bytes) const {
    return bytes + (bytes + row_bytes_ - 1) / row_bytes_ * kPrefixBytes;
  }

  absl::Status CheckPrefix(const std::byte* stored, int64_t row) const {
    Prefix length = 0;
    std::memcpy(&length, stored, kPrefixBytes);
    if (length * kElementBytes == row_bytes_) return absl::OkStatus();
    return Fail(Error::kInvalidValue, "row ", row, " has ", length, " elements, but row 0 has ",
                row_bytes_ / kElementBytes);
  }

  StorePtr file_;
  int64_t row_bytes_;
  bool is_draft_;
  std::vector<std::byte> stored_;
};

class FvecsFormat final : public Format {
 public:
  absl::StatusOr<Contents> Read(const std::string& path, StorePtr file) const override {
    BLASD_ASSIGN_OR_RETURN(const uint64_t prefix, file->ReadNumber(0, kPrefixBytes));
    const int64_t row_length = static_cast<Prefix>(prefix);
    if (row_length <= 0) {
      return Fail(Error::kInvalidValue, "not an .fvecs file: row 0 claims ", row_length,
                  " elements");
    }
    const int64_t stored_row = kPrefixBytes + row_length * kElementBytes;
    if (file->size() % stored_row != 0) {
      return Fail(Error::kInvalidValue,
                  "the file is cut short, or its rows differ in length: ", file->size(),
                  " bytes are not whole rows of ", row_length, " elements");
    }
    const int64_t rows = file->size() / stored_row;
    Tensor tensor{.name = StemOf(path),
                  .type = ElementTypeOf(DType::kF32),
                  .shape = {rows, row_length},
                  .bytes = rows * row_length * kElementBytes};
    tensor.open = [file, tensor] {
      return std::make_shared<Rows>(file, tensor, /*is_draft=*/false);
    };
    return Contents{.tensors = {std::move(tensor)}};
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

}  // namespace blasd::formats
