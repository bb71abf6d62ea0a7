// What scal and axpy do to one element.
#pragma once

#include <cfloat>
#include <cmath>
#include <type_traits>

#include "blasd/operation.h"
#include "kernels/extended.h"
#include "kernels/number.h"
#include "kernels/shared.h"

namespace blasd::kernels {

// Whether the write leaves every bit as it is.
BLASD_SHARED bool ChangesNothing(Op op, Number alpha) {
  return op != Op::kCopy && alpha.im == 0 && alpha.re == (op == Op::kScal ? 1 : 0);
}

// Whether rounding it to f32 keeps its full precision. NaN and Inf give the same products either
// way. Zero is in range, and is let through without a branch.
BLASD_SHARED bool IsInF32Range(double part) {
  return std::fabs(part) >= (part == 0 ? 0 : FLT_MIN) && std::fabs(part) <= FLT_MAX;
}

// Calls `apply(factor, in_f64)` with alpha in the precision that it is applied in: the working one,
// unless that would lose its range. The factor is a Complex only if `complex` says so.
template <typename E, typename Apply>
BLASD_SHARED void VisitAlpha(Number alpha, bool complex, Apply&& apply) {
  const auto in_precision = [&](auto zero) {
    using Real = decltype(zero);
    constexpr bool kInF64 = std::is_same_v<Real, double>;
    if constexpr (E::kComplex) {
      if (complex) {
        apply(Complex<Real>{static_cast<Real>(alpha.re), static_cast<Real>(alpha.im)}, kInF64);
        return;
      }
    }
    apply(static_cast<Real>(alpha.re), kInF64);
  };
  if constexpr (sizeof(typename E::Real) == 4) {
    if (IsInF32Range(alpha.re) && IsInF32Range(alpha.im)) {
      in_precision(0.0F);
      return;
    }
  }
  in_precision(0.0);
}

// Calls `scale(factor)` for each of the factors that scal applies in turn. An extended alpha that
// is out of range takes three, of which only the middle one rounds. Any other is its own one
// factor.
template <typename E, typename Scale>
BLASD_SHARED void ForEachFactor(Number alpha, bool extended, Scale&& scale) {
  const bool shifted = extended && alpha.im != 0;
  if constexpr (sizeof(typename E::Real) == 8) {
    BLASD_DO_NOT_UNROLL
    for (int left = shifted ? 3 : 1; left > 0; --left) {
      scale(shifted ? Number{left == 2 ? alpha.im : HalfShiftFactor(alpha), 0} : alpha);
    }
  } else {
    // A narrower product overflows or underflows with the end of f64's range too. Unlike Inf and
    // zero, that makes no NaN of a zero or an Inf.
    if (shifted) alpha = {std::copysign(ShiftOf(alpha) > 0 ? DBL_MAX : DBL_MIN, alpha.im), 0};
    scale(alpha);
  }
}

// alpha * x, for a real alpha and for a complex one. The imaginary part of a real x is unused.
template <typename W, typename Real>
BLASD_SHARED Complex<W> Times(W alpha, Complex<Real> x) {
  return {alpha * x.re, alpha * x.im};
}

template <typename W, typename Real>
BLASD_SHARED Complex<W> Times(Complex<W> alpha, Complex<Real> x) {
  return Multiply<W>(alpha, {x.re, x.im});
}

// alpha * x + y.
template <typename W, typename Real>
BLASD_SHARED Complex<W> TimesPlus(W alpha, Complex<Real> x, Complex<Real> y) {
  return {std::fma(alpha, W{x.re}, W{y.re}), std::fma(alpha, W{x.im}, W{y.im})};
}

template <typename W, typename Real>
BLASD_SHARED Complex<W> TimesPlus(Complex<W> alpha, Complex<Real> x, Complex<Real> y) {
  return TimesPlus<W, W>(alpha.re, {x.re, x.im}, TimesPlus(alpha.im, {-x.im, x.re}, y));
}

}  // namespace blasd::kernels
