#include "cli/formats/conversions.h"

#include <algorithm>
#include <cstring>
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
  Widened(StorePtr integers, const ElementType& type)
      : Store(integers->size() / type.size * kWide),
        integers_(std::move(integers)),
        narrow_(type.size),
        is_signed_(type.kind == ElementType::Kind::kSigned) {}

 private:
  static constexpr int64_t kWide = sizeof(double);

  absl::Status ReadAt(int64_t offset, std::span<std::byte> bytes) override {
    const int64_t count = std::ssize(bytes) / kWide;
    BLASD_RETURN_IF_ERROR(integers_->Read(offset / kWide * narrow_, bytes.first(count * narrow_)));
    // From the back, so that no integer is overwritten before it is read.
    for (int64_t i = count; i-- > 0;) {
      const double number = Widen(&bytes[i * narrow_]);
      std::memcpy(&bytes[i * kWide], &number, kWide);
    }
    return absl::OkStatus();
  }

  double Widen(const std::byte* integer) const {
    uint64_t bits = 0;
    std::memcpy(&bits, integer, narrow_);
    if (!is_signed_) return static_cast<double>(bits);
    const int64_t spare = 64 - 8 * narrow_;
    return static_cast<double>(static_cast<int64_t>(bits << spare) >> spare);
  }

  StorePtr integers_;
  int64_t narrow_;
  bool is_signed_;
};

}  // namespace

StorePtr FromBigEndian(StorePtr stored, const ElementType& type) {
  return std::make_shared<Swapped>(std::move(stored),
                                   IsComplex(type.computed_as) ? type.size / 2 : type.size);
}

StorePtr AsNumbers(StorePtr elements, const ElementType& type) {
  if (!type.is_integer()) return elements;
  return std::make_shared<Widened>(std::move(elements), type);
}

}  // namespace blasd::formats
