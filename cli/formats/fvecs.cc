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

// Takes the prefixes out, and checks each on the way.
class RowReader {
 public:
  RowReader(const InputFile& file, int64_t row_length)
      : file_(&file), row_bytes_(row_length * kElementBytes) {}

  absl::Status operator()(std::span<std::byte> chunk) {
    stored_.resize(InFile(done_ + std::ssize(chunk)) - InFile(done_));
    BLASD_RETURN_IF_ERROR(file_->Read(InFile(done_), stored_));
    const std::byte* next = stored_.data();
    while (!chunk.empty()) {
      if (done_ % row_bytes_ == 0) {
        BLASD_RETURN_IF_ERROR(CheckPrefix(next));
        next += kPrefixBytes;
      }
      const int64_t bytes = std::min(std::ssize(chunk), row_bytes_ - done_ % row_bytes_);
      std::memcpy(chunk.data(), next, bytes);
      chunk = chunk.subspan(bytes);
      next += bytes;
      done_ += bytes;
    }
    return absl::OkStatus();
  }

 private:
  // Where the file stands once `bytes` of elements have been read.
  int64_t InFile(int64_t bytes) const {
    return bytes + (bytes + row_bytes_ - 1) / row_bytes_ * kPrefixBytes;
  }

  absl::Status CheckPrefix(const std::byte* stored) const {
    Prefix length = 0;
    std::memcpy(&length, stored, kPrefixBytes);
    if (length * kElementBytes == row_bytes_) return absl::OkStatus();
    return Fail(Error::kInvalidValue, "row ", done_ / row_bytes_, " has ", length,
                " elements, but row 0 has ", row_bytes_ / kElementBytes);
  }

  const InputFile* file_;
  int64_t row_bytes_;
  int64_t done_ = 0;
  std::vector<std::byte> stored_;
};

class FvecsFormat final : public Format {
 public:
  absl::StatusOr<Contents> ReadHeader(const InputFile& file) const override {
    BLASD_ASSIGN_OR_RETURN(const uint64_t prefix, file.ReadNumber(0, kPrefixBytes));
    const int64_t row_length = static_cast<Prefix>(prefix);
    if (row_length <= 0) {
      return Fail(Error::kInvalidValue, "not an .fvecs file: row 0 claims ", row_length,
                  " elements");
    }
    const int64_t stored_row = kPrefixBytes + row_length * kElementBytes;
    if (file.size() % stored_row != 0) {
      return Fail(Error::kInvalidValue,
                  "the file is cut short, or its rows differ in length: ", file.size(),
                  " bytes are not whole rows of ", row_length, " elements");
    }
    const int64_t rows = file.size() / stored_row;
    return Contents{.tensors = {{.name = StemOf(file),
                                 .type = ElementTypeOf(DType::kF32),
                                 .shape = {rows, row_length},
                                 .bytes = rows * row_length * kElementBytes}}};
  }

  ChunkSource ReadElements(const InputFile& file, const Tensor& tensor) const override {
    return RowReader(file, tensor.shape.back());
  }

  absl::StatusOr<std::string> MakeHeader(const Contents& contents) const override {
    BLASD_RETURN_IF_ERROR(ExpectOneArray(contents));
    const Tensor& tensor = contents.tensors.front();
    const size_t rank = tensor.shape.size();
    if (tensor.type.name != "f32" || rank < 1 || rank > 2 || tensor.length() == 0 ||
        tensor.shape.back() > std::numeric_limits<Prefix>::max()) {
      return Fail(Error::kInvalidValue, ".fvecs holds one or more rows of f32, not ",
                  tensor.type.name, " of shape ", ToText(tensor.shape));
    }
    return "";
  }

  ChunkSink WriteElements(const Tensor& tensor, ChunkSink file) const override {
    return [file = std::move(file), length = static_cast<Prefix>(tensor.shape.back()),
            left_in_row = int64_t{0}](std::span<const std::byte> chunk) mutable {
      while (!chunk.empty()) {
        if (left_in_row == 0) {
          BLASD_RETURN_IF_ERROR(file(std::as_bytes(std::span(&length, 1))));
          left_in_row = length * kElementBytes;
        }
        const int64_t bytes = std::min(std::ssize(chunk), left_in_row);
        BLASD_RETURN_IF_ERROR(file(chunk.first(bytes)));
        chunk = chunk.subspan(bytes);
        left_in_row -= bytes;
      }
      return absl::OkStatus();
    };
  }
};

}  // namespace

const Format& Fvecs() {
  static const FvecsFormat kFormat;
  return kFormat;
}

}  // namespace blasd::formats
