// The terms of a reproducible sum, and how each is cut into digits.
//
// A digit is a signed multiple of a power of 2^48, and a bin adds up the digits of one place. A
// term's digits depend on nothing but the term, and they are added as integers, so the order of the
// terms cannot matter. This follows the binned sums of Demmel, Ahrens and Nguyen.
#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/element.h"
#include "kernels/number.h"
#include "kernels/shared.h"

// The CPU calls these in SIMD loops. One that the compiler left as a call would make its loop 30
// times slower.
#define BLASD_IN_LANES BLASD_SHARED __attribute__((always_inline))

namespace blasd::kernels {

inline constexpr int kDigitBits = 48;
// A sum keeps the bin of its largest term, and the two below. That is at least 96 bits of it.
inline constexpr int kKeptBins = 3;

// A digit of 1 in this bin is 2 to this power. Bin 0 is below any product of two f64 numbers.
template <typename Int>
BLASD_IN_LANES Int UnitExponent(Int bin) {
  return (bin - 46) * kDigitBits;
}

// The nearest that is a normal number.
template <typename Int>
BLASD_IN_LANES double PowerOfTwo(Int exponent) {
  return BitCast<double>(static_cast<uint64_t>(Least<Int>(Greatest<Int>(exponent + 1023, 1), 2046))
                         << 52);
}

// Adding this to a smaller number rounds that to an integer, which is then in the sum's low bits.
inline constexpr double kRounder = 0x1.8p52;
// The bits of kRounder.
inline constexpr uint64_t kDigitBias = uint64_t{0x4338} << 48;

// From the highest bin down. Each has kDigitBias added to it, which a loop takes off at its end.
struct BiasedDigits {
  uint64_t of_bin[kKeptBins];
};

// A term is (value + error) * 2^exponent, exactly. Only terms of 64-bit data have an exponent, and
// only their products an error. `Int` is the width in which the caller's lanes count fastest.
template <bool kHasExponent, bool kHasError, typename Int>
struct Addend {
  double value;
  double error = 0;
  Int exponent = 0;

  // A number that is 0 for a term of zero, and never smaller for a larger term.
  BLASD_IN_LANES Int key() const {
    const auto high = static_cast<Int>(BitCast<uint64_t>(value) >> 32 & INT32_MAX);
    return kHasExponent ? HeightOf(high, exponent) : high;
  }

  // The highest bin in which a term with this key has a digit.
  static BLASD_IN_LANES int BinOf(Int key) {
    return static_cast<int>(static_cast<uint32_t>(kHasExponent ? key : HeightOf(key, 0)) /
                            kDigitBits);
  }

  // Its digits in the bins from `top` down. It has none above that. The rest is rounded off.
  BLASD_IN_LANES BiasedDigits DigitsFrom(Int top) const {
    const double scale = PowerOfTwo<Int>(exponent - UnitExponent(top));
    BiasedDigits digits = {};
    double rest = TakeDigit(value, scale, digits.of_bin[0]);
    rest = TakeDigit(rest, kBase, digits.of_bin[1]);
    TakeDigit(rest, kBase, digits.of_bin[2]);
    if constexpr (kHasError) {
      // It lies below the value's 53 bits, and so below the top bin.
      rest = TakeDigit(error * scale, kBase, digits.of_bin[1]);
      TakeDigit(rest, kBase, digits.of_bin[2]);
      digits.of_bin[1] -= kDigitBias;
      digits.of_bin[2] -= kDigitBias;
    }
    return digits;
  }

 private:
  static constexpr double kBase = int64_t{1} << kDigitBits;

  // The binades from half a unit of bin 0 up to a term, whose value has these high 32 bits.
  static BLASD_IN_LANES Int HeightOf(Int high, Int exponent) {
    return high == 0 ? 0 : (high >> 20) + exponent - 1022 - UnitExponent<Int>(0);
  }

  // Adds the integer nearest to x * scale to `digit`, and gives what is left. Both are exact.
  static BLASD_IN_LANES double TakeDigit(double x, double scale, uint64_t& digit) {
    const double rounded = std::fma(x, scale, kRounder);
    digit += BitCast<uint64_t>(rounded);
    return std::fma(x, scale, kRounder - rounded);
  }
};

// What a sum adds up.
enum class Term : uint8_t { kSquare, kMagnitude, kElement, kProduct };

// The addends that elements E give to a sum of kTerm. Those of 64-bit data are scaled, unless the
// caller knows that the largest lies between 2^-800 and 2^800.
template <typename E, Term kTerm, typename Int, bool kScales = sizeof(typename E::Real) == 8>
struct Addends {
  using Real = typename E::Real;

  static constexpr bool kWide = sizeof(Real) == 8;
  static constexpr bool kMultiplies = kTerm == Term::kSquare || kTerm == Term::kProduct;
  // A complex result is two sums.
  static constexpr int kSums = kTerm == Term::kElement || kTerm == Term::kProduct ? E::kParts : 1;
  // An element gives this many addends to each.
  static constexpr int kPerElement = kTerm == Term::kElement ? 1 : E::kParts;

  using Type = Addend<kScales, kWide && kMultiplies, Int>;

  // Only a product looks at y.
  static BLASD_IN_LANES Type Get(Complex<Real> x, Complex<Real> y, int sum, int index) {
    const Real part = index == 0 ? x.re : x.im;
    if constexpr (kTerm == Term::kSquare) return Product(part, part);
    if constexpr (kTerm == Term::kMagnitude) return Alone(std::fabs(part));
    if constexpr (kTerm == Term::kElement) return Alone(sum == 0 ? x.re : x.im);
    if (sum == 0) return Product(part, index == 0 ? y.re : -y.im);
    return Product(part, index == 0 ? y.im : y.re);
  }

 private:
  // The top two bits of an f64's exponent choose a factor that brings it between 2^-305 and 2^258.
  // A product of two such numbers, and its rounding error, are then far from the ends of the range.
  static BLASD_IN_LANES Type Alone(Real part) {
    if constexpr (!kScales) {
      return {part};
    } else {
      const uint64_t quarter = BitCast<uint64_t>(part) & uint64_t{0x600} << 52;
      return {.value = part * BitCast<double>(quarter ^ uint64_t{0x700} << 52),
              .exponent = static_cast<Int>(quarter >> 52) + 1023 - 0x700};
    }
  }

  static BLASD_IN_LANES Type Product(Real first, Real second) {
    const Type a = Alone(first);
    const Type b = Alone(second);
    const double value = a.value * b.value;
    return {value, kWide ? std::fma(a.value, b.value, -value) : 0, a.exponent + b.exponent};
  }
};

// Whether the terms of finite parts of up to 32 bits have no digit in the lowest of the bins from
// `top` down. Of x and y, no part but a zero is below these.
template <typename E, Term kTerm>
BLASD_IN_LANES bool MissLowestBin(typename E::Bits x_smallest, typename E::Bits y_smallest,
                                  int top) {
  // Every part that is no smaller than this one is a multiple of its last place.
  const auto last_place = [](typename E::Bits part) {
    const typename E::Bits binade = part & E::kInfinity;
    return Complex<float>{E::Widen(binade + 1) - E::Widen(binade), 0};
  };
  return Addends<E, kTerm, int>::Get(last_place(x_smallest), last_place(y_smallest), 0, 0).value >=
         PowerOfTwo(UnitExponent(top - 1));
}

}  // namespace blasd::kernels
