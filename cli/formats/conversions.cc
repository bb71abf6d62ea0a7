#include "cli/formats/conversions.h"

#include <endian.h>

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "cli/formats/small_floats.h"

namespace blasd::formats {
namespace {

class Swapped final : public Store {
 public:
  Swapped(StorePtr stored, int word_size)
      : Store(stored->size()), stored_(std::move(stored)), word_size_(word_size) {}

 private:
  absl::Status ReadAt(int64_t offset, std::span<std::byte> bytes) override {
    BLASD_RETURN_IF_ERROR(stored_->Read(offset, bytes));
    if (word_size_ == 2) Swap<uint16_t>(bytes, [](uint16_t word) { return be16toh(word); });
    if (word_size_ == 4) Swap<uint32_t>(bytes, [](uint32_t word) { return be32toh(word); });
    if (word_size_ == 8) Swap<uint64_t>(bytes, [](uint64_t word) { return be64toh(word); });
    return absl::OkStatus();
  }

  template <typename Word>
  static void Swap(std::span<std::byte> bytes, auto swapped) {
    for (size_t i = 0; i < bytes.size(); i += sizeof(Word)) {
      Word word = 0;
      std::memcpy(&word, &bytes[i], sizeof(Word));
      word = swapped(word);
      std::memcpy(&bytes[i], &word, sizeof(Word));
    }
  }

  StorePtr stored_;
  int word_size_;
};

template <typename Integer>
class Widened final : public Store {
 public:
  Widened(StorePtr integers, LargeIntegers large)
      : Store(integers->size() / kNarrow * kWide), integers_(std::move(integers)), large_(large) {}

 private:
  static constexpr int64_t kNarrow = sizeof(Integer);
  static constexpr int64_t kWide = sizeof(double);

  absl::Status ReadAt(int64_t offset, std::span<std::byte> bytes) override {
    const int64_t count = std::ssize(bytes) / kWide;
    // Not a member, since a graph may have many thousands of these stores at once.
    std::vector<Integer> narrow(count);
    BLASD_RETURN_IF_ERROR(
        integers_->Read(offset / kWide * kNarrow, std::as_writable_bytes(std::span(narrow))));
    if (kNarrow == kWide && large_ == LargeIntegers::kRefuse) {
      const auto inexact = std::ranges::find_if(narrow, [](Integer integer) {
        return static_cast<long double>(integer) != static_cast<double>(integer);
      });
      if (inexact != narrow.end()) {
        return Fail(Error::kInvalidValue, "element ", offset / kWide + (inexact - narrow.begin()),
                    " is ", +*inexact,
                    ", which f64 cannot hold exactly, so a position or a load could be wrong; "
                    "convert the tensor to f64 to accept the rounding");
      }
    }
    const Integer* from = narrow.data();
    std::byte* to = bytes.data();
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) {
      const auto number = static_cast<double>(from[i]);
      std::memcpy(to + i * kWide, &number, kWide);
    }
    return absl::OkStatus();
  }

  StorePtr integers_;
  LargeIntegers large_;
};

}  // namespace

void ReadAsBigEndian(Tensor& tensor) {
  const int word_size =
      IsComplex(tensor.type.computed_as) ? tensor.type.size / 2 : tensor.type.size;
  tensor.open = [open = std::move(tensor.open), word_size] {
    return std::make_shared<Swapped>(open(), word_size);
  };
}

StorePtr AsNumbers(StorePtr elements, const ElementType& type, LargeIntegers large) {
  if (type.kind == ElementType::Kind::kSmallFloat) return AsBf16(std::move(elements), type);
  if (!type.is_integer()) return elements;
  return WithIntegerType(type, [&]<typename Integer>(Integer /*zero*/) -> StorePtr {
    return std::make_shared<Widened<Integer>>(std::move(elements), large);
  });
}

}  // namespace blasd::formats
