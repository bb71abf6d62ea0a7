#include "cli/formats/small_floats.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <string_view>
#include <utility>
#include <vector>

namespace blasd::formats {
namespace {

enum class Nonfinite : uint8_t {
  kAsIeee,        // The top exponent is Inf or NaN.
  kAllOnes,       // The top magnitude is NaN.
  kNegativeZero,  // Its code is the one NaN.
  kNever,
};

struct SmallFloat {
  std::string_view name;
  int exponent_bits;
  int fraction_bits;  // With none, there is no sign, zero or subnormal either.
  int bias;
  Nonfinite nonfinite;

  float Decode(int code) const {
    const int sign_bit = 1 << (exponent_bits + fraction_bits);
    const int magnitude = code & (sign_bit - 1);
    const int exponent = magnitude >> fraction_bits;
    const int one = 1 << fraction_bits;
    const int fraction = magnitude & (one - 1);
    const float sign = (code & sign_bit) != 0 ? -1 : 1;
    if (nonfinite == Nonfinite::kAllOnes && magnitude == sign_bit - 1) return NAN;
    if (nonfinite == Nonfinite::kNegativeZero && code == sign_bit) return NAN;
    if (nonfinite == Nonfinite::kAsIeee && exponent == (1 << exponent_bits) - 1) {
      return fraction == 0 ? sign * INFINITY : NAN;
    }
    const bool is_normal = exponent > 0 || fraction_bits == 0;
    return std::ldexp(sign * static_cast<float>(is_normal ? one + fraction : 2 * fraction),
                      exponent - bias - fraction_bits);
  }
};

constexpr SmallFloat kSmallFloats[] = {
    {"f8_e4m3", 4, 3, 7, Nonfinite::kAllOnes},
    {"f8_e4m3fnuz", 4, 3, 8, Nonfinite::kNegativeZero},
    {"f8_e5m2", 5, 2, 15, Nonfinite::kAsIeee},
    {"f8_e5m2fnuz", 5, 2, 16, Nonfinite::kNegativeZero},
    {"f8_e8m0", 8, 0, 127, Nonfinite::kAllOnes},
    {"f4", 2, 1, 1, Nonfinite::kNever},
};

uint16_t Bf16Bits(float exact) { return std::bit_cast<uint32_t>(exact) >> 16; }

// The bf16 for each value of a byte. FP4 has two, and that of the byte's low half comes first.
using ByteTable = std::array<std::array<uint16_t, 2>, 256>;

struct Decoding {
  ByteTable numbers{};
  ByteTable subnormal_marks{};
  uint16_t largest_subnormal = 0;
};

Decoding MakeDecoding(const SmallFloat& format) {
  Decoding decoding;
  const int largest_subnormal = (1 << format.fraction_bits) - 1;
  const float limit = largest_subnormal == 0 ? 0 : format.Decode(largest_subnormal);
  decoding.largest_subnormal = Bf16Bits(limit);
  for (int byte = 0; byte < 256; ++byte) {
    for (int half = 0; half < 2; ++half) {
      const float number = format.Decode(byte >> (4 * half));
      decoding.numbers[byte][half] = Bf16Bits(number);
      decoding.subnormal_marks[byte][half] =
          Bf16Bits(number != 0 && std::abs(number) <= limit ? 1 : 0);
    }
  }
  return decoding;
}

const Decoding& DecodingOf(const ElementType& type) {
  static const auto kDecodings = [] {
    std::array<Decoding, std::size(kSmallFloats)> all;
    std::ranges::transform(kSmallFloats, all.begin(), MakeDecoding);
    return all;
  }();
  return kDecodings.at(std::ranges::find(kSmallFloats, type.name, &SmallFloat::name) -
                       kSmallFloats);
}

class Decoded final : public Store {
 public:
  Decoded(StorePtr codes, const ElementType& type, const ByteTable& table)
      : Store(codes->size() * type.block * kWide),
        codes_(std::move(codes)),
        step_(type.block * kWide),
        table_(table) {}

 private:
  static constexpr int64_t kWide = sizeof(uint16_t);

  absl::Status ReadAt(int64_t offset, std::span<std::byte> bytes) override {
    const int64_t end = offset + std::ssize(bytes);
    std::vector<uint8_t> room((end + step_ - 1) / step_ - offset / step_);
    std::span codes(room);
    BLASD_RETURN_IF_ERROR(codes_->Read(offset / step_, std::as_writable_bytes(codes)));
    // A read of FP4 may begin or end in the middle of a byte.
    if (end % step_ != 0) {
      std::memcpy(bytes.last(kWide).data(), table_[codes.back()].data(), kWide);
      codes = codes.first(codes.size() - 1);
    }
    if (offset % step_ != 0) {
      std::memcpy(bytes.data(), &table_[codes.front()][1], kWide);
      codes = codes.subspan(1);
      bytes = bytes.subspan(kWide);
    }
    step_ == kWide ? LookUp<kWide>(codes, bytes.data()) : LookUp<2 * kWide>(codes, bytes.data());
    return absl::OkStatus();
  }

  template <int64_t kStep>
  void LookUp(std::span<const uint8_t> codes, std::byte* to) const {
    const ByteTable& table = table_;
    const size_t count = codes.size();
#pragma GCC unroll 8
    for (size_t i = 0; i < count; ++i) std::memcpy(to + i * kStep, table[codes[i]].data(), kStep);
  }

  StorePtr codes_;
  int64_t step_;  // The bytes that one byte of codes becomes.
  const ByteTable& table_;
};

}  // namespace

StorePtr AsBf16(StorePtr elements, const ElementType& type) {
  return std::make_shared<Decoded>(std::move(elements), type, DecodingOf(type).numbers);
}

int64_t CountSubnormal(std::span<const uint16_t> widened, const ElementType& type) {
  constexpr size_t kMaxCount = 1 << 15;  // A 16-bit count keeps the loop in 16-bit lanes.
  const uint16_t largest = DecodingOf(type).largest_subnormal;
  int64_t total = 0;
  for (size_t start = 0; start < widened.size(); start += kMaxCount) {
    const size_t end = std::min(start + kMaxCount, widened.size());
    uint16_t count = 0;
#pragma omp simd reduction(+ : count)
    for (size_t i = start; i < end; ++i) {
      count += static_cast<uint16_t>((widened[i] & 0x7fff) - 1) < largest ? 1 : 0;
    }
    total += count;
  }
  return total;
}

StorePtr MarkSubnormal(StorePtr elements, const ElementType& type) {
  return std::make_shared<Decoded>(std::move(elements), type, DecodingOf(type).subnormal_marks);
}

}  // namespace blasd::formats
