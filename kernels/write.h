// What scal and axpy do to one element.
#pragma once

#include <cfloat>
#include <cmath>
#include <type_traits>

#include "blasd/operation.h"
#include "kernels/number.h"
#include "kernels/shared.h"

namespace blasd::kernels {

// Whether the write leaves every bit as it is.
BLASD_SHARED bool ChangesNothing(Op op, Number alpha) {
  return op != Op::kCopy && alpha.im == 0 && alpha.re == (op == Op::kScal ? 1 : 0);
}

BLASD_SHARED bool IsOutsideF32(double part) {
  const double magnitude = std::fabs(part);
  return (magnitude < FLT_MIN && magnitude != 0) || (magnitude > FLT_MAX && IsFinite(part));
}

// Calls `apply` with alpha in the precision that it is applied in: the working one, unless that
// would lose its range. It is a Complex only if `complex` says so.
template <typename E, typename Apply>
BLASD_SHARED void VisitAlpha(Number alpha, bool complex, Apply&& apply) {
  const auto in_precision = [&](auto zero) {
    using Real = decltype(zero);
    if constexpr (E::kComplex) {
      if (complex) {
        apply(Complex<Real>{static_cast<Real>(alpha.re), static_cast<Real>(alpha.im)});
        return;
      }
    }
    apply(static_cast<Real>(alpha.re));
  };
  if constexpr (sizeof(typename E::Real) == 4) {
    if (!IsOutsideF32(alpha.re) && !IsOutsideF32(alpha.im)) {
      in_precision(0.0F);
      return;
    }
  }
  in_precision(0.0);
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
