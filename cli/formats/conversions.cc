#include "cli/formats/conversions.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <utility>

namespace blasd::formats {
namespace {

class Swapped final : public Store {
 public:
  Swapped(StorePtr stored, int word_size)
      : Store(stored->size()), stored_(std::move(stored)), word_size_(word_size) {}

 private:
  absl::Status ReadAt(int64_t offset, std::span<std::byte> bytes) override {
    BLASD_RETURN_IF_ERROR(stored_->Read(offset, bytes));
    for (size_t i = 0; i < bytes.size(); i += word_size_) {
      std::ranges::reverse(bytes.subspan(i, word_size_));
    }
    return absl::OkStatus();
  }

  StorePtr stored_;
  size_t word_size_;
};

class Widened final : public Store {
 public:
  Widened(StorePtr integers, const ElementType& type, LargeIntegers large)
      : Store(integers->size() / type.size * kWide),
        integers_(std::move(integers)),
        narrow_(type.size),
        is_signed_(type.kind == ElementType::Kind::kSigned),
        large_(large) {}

 private:
  static constexpr int64_t kWide = sizeof(double);

  absl::Status ReadAt(int64_t offset, std::span<std::byte> bytes) override {
    const int64_t count = std::ssize(bytes) / kWide;
    BLASD_RETURN_IF_ERROR(integers_->Read(offset / kWide * narrow_, bytes.first(count * narrow_)));
    // From the back, so that no integer is overwritten before it is read.
    for (int64_t i = count; i-- > 0;) {
      const auto [is_negative, magnitude] = Parse(&bytes[i * narrow_]);
      if (large_ == LargeIntegers::kRefuse && !FitsInDouble(magnitude)) {
        return Fail(Error::kInvalidValue, "element ", offset / kWide + i, " is ",
                    is_negative ? "-" : "", magnitude,
                    ", which f64 cannot hold exactly, so a position or a load could be wrong; "
                    "convert the tensor to f64 to accept the rounding");
      }
      const double number = static_cast<double>(magnitude) * (is_negative ? -1 : 1);
      std::memcpy(&bytes[i * kWide], &number, kWide);
    }
    return absl::OkStatus();
  }

  static bool FitsInDouble(uint64_t magnitude) {
    const int digits = 64 - std::countl_zero(magnitude) - std::countr_zero(magnitude);
    return digits <= std::numeric_limits<double>::digits;
  }

  // Whether the integer is negative, and its magnitude.
  std::pair<bool, uint64_t> Parse(const std::byte* integer) const {
    uint64_t bits = 0;
    std::memcpy(&bits, integer, narrow_);
    if (!is_signed_) return {false, bits};
    const int64_t spare = 64 - 8 * narrow_;
    const int64_t number = static_cast<int64_t>(bits << spare) >> spare;
    return {number < 0, number < 0 ? -static_cast<uint64_t>(number) : number};
  }

  StorePtr integers_;
  int64_t narrow_;
  bool is_signed_;
  LargeIntegers large_;
};

}  // namespace

StorePtr FromBigEndian(StorePtr stored, const ElementType& type) {
  return std::make_shared<Swapped>(std::move(stored),
                                   IsComplex(type.computed_as) ? type.size / 2 : type.size);
}

StorePtr AsNumbers(StorePtr elements, const ElementType& type, LargeIntegers large) {
  if (!type.is_integer()) return elements;
  return std::make_shared<Widened>(std::move(elements), type, large);
}

}  // namespace blasd::formats
