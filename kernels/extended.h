// Real numbers beyond the range of f64.
//
// A vector of finite f64 elements can have a norm that overflows or is subnormal, and so can the
// factor that normalises it. An extended number carries those from nrm2 through divide_or to scal.
// Its `re` is the nearest f64. If that is not a normal number, `im` is the exact value times 2^1200
// or 2^-1200, whichever brings it into range. Otherwise `im` is zero.
#pragma once

#include <cmath>

#include "kernels/element.h"
#include "kernels/number.h"
#include "kernels/shared.h"

namespace blasd::kernels {

inline constexpr int kExtendedShift = 1200;

BLASD_SHARED bool IsNormal(double value) { return F64Format::IsNormal(BitCast<uint64_t>(value)); }

// The power of two that an extended number's `im` is multiplied by to give its value.
BLASD_SHARED int ShiftOf(Number extended) {
  return std::fabs(extended.re) > 1 ? kExtendedShift : -kExtendedShift;
}

// Two to the half of that power, which f64 can hold.
BLASD_SHARED double HalfShiftFactor(Number extended) {
  return ShiftOf(extended) > 0 ? 0x1p600 : 0x1p-600;
}

// Whether divide_or divides, rather than give its third operand.
BLASD_SHARED bool HasQuotient(double numerator, double divisor) {
  return IsFinite(numerator) && IsFinite(divisor) && divisor != 0;
}

// divide_or with an extended divisor, and an extended result.
BLASD_SHARED Number DivideOrExtended(double numerator, Number divisor, double otherwise) {
  const bool shifted = divisor.im != 0;
  const double in_range = shifted ? divisor.im : divisor.re;
  if (!HasQuotient(numerator, in_range)) return {otherwise, 0};
  int above = 0;
  int below = 0;
  const double fraction = std::frexp(numerator, &above) / std::frexp(in_range, &below);
  const int exponent = above - below - (shifted ? ShiftOf(divisor) : 0);
  Number quotient = {std::ldexp(fraction, exponent), 0};
  if (!IsNormal(quotient.re)) quotient.im = std::ldexp(fraction, exponent - ShiftOf(quotient));
  return quotient;
}

}  // namespace blasd::kernels
