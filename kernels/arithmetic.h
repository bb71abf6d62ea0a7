// The arithmetic operations on values. docs/numerics.md gives their rules.
#pragma once

#include <cmath>

#include "blasd/operation.h"
#include "kernels/dispatch.h"
#include "kernels/extended.h"
#include "kernels/number.h"
#include "kernels/shared.h"

namespace blasd::kernels {

BLASD_SHARED Number Scaled(Number a, double factor) { return {a.re * factor, a.im * factor}; }

BLASD_SHARED double SquaredModulus(Number a) { return std::fma(a.re, a.re, a.im * a.im); }

BLASD_SHARED Number Divide(Number a, Number b) {
  const double scale_a = SafeScale(a);
  const double scale_b = SafeScale(b);
  b = Scaled(b, scale_b);
  const Number product = Multiply(Scaled(a, scale_a), Number{b.re, -b.im});
  const double divisor = SquaredModulus(b);
  const Number quotient = {product.re / divisor, product.im / divisor};
  if (scale_a == scale_b) return quotient;
  return Scaled(Scaled(quotient, scale_b), 1 / scale_a);
}

BLASD_SHARED double Truth(bool holds) { return holds ? 1 : 0; }

// Operands that the operation does not take are ignored.
template <Op kOp>
BLASD_SHARED double ComputeReal(double a, double b, double c) {
  if constexpr (kOp == Op::kAdd) {
    return a + b;
  } else if constexpr (kOp == Op::kSubtract) {
    return a - b;
  } else if constexpr (kOp == Op::kMultiply) {
    return a * b;
  } else if constexpr (kOp == Op::kDivide) {
    return a / b;
  } else if constexpr (kOp == Op::kDivideOr) {
    return HasQuotient(a, b) ? a / b : c;
  } else if constexpr (kOp == Op::kMin) {
    return a != a || a <= b ? a : b;
  } else if constexpr (kOp == Op::kMax) {
    return a != a || a >= b ? a : b;
  } else if constexpr (kOp == Op::kSqrt) {
    return std::sqrt(a);
  } else if constexpr (kOp == Op::kAbs) {
    return std::fabs(a);
  } else if constexpr (kOp == Op::kLess) {
    return Truth(a < b);
  } else if constexpr (kOp == Op::kLessEqual) {
    return Truth(a <= b);
  } else if constexpr (kOp == Op::kGreater) {
    return Truth(a > b);
  } else if constexpr (kOp == Op::kGreaterEqual) {
    return Truth(a >= b);
  } else if constexpr (kOp == Op::kEqual) {
    return Truth(a == b);
  } else if constexpr (kOp == Op::kNotEqual) {
    return Truth(a != b);
  } else if constexpr (kOp == Op::kIsFinite) {
    return Truth(IsFinite(a));
  } else if constexpr (kOp == Op::kWhere) {
    return a != 0 ? b : c;
  } else {
    static_assert(kHandled<kOp>);
  }
}

// The same where some operand is complex. A factor or divisor with no imaginary part acts on each
// part alone, so that an infinite part does not turn the other into NaN.
template <Op kOp>
BLASD_SHARED Number ComputeComplex(Number a, Number b, Number c) {
  if constexpr (kOp == Op::kAdd) {
    return {a.re + b.re, a.im + b.im};
  } else if constexpr (kOp == Op::kSubtract) {
    return {a.re - b.re, a.im - b.im};
  } else if constexpr (kOp == Op::kMultiply) {
    if (b.im == 0) return Scaled(a, b.re);
    return a.im == 0 ? Scaled(b, a.re) : Multiply(a, b);
  } else if constexpr (kOp == Op::kDivide) {
    return b.im == 0 ? Number{a.re / b.re, a.im / b.re} : Divide(a, b);
  } else if constexpr (kOp == Op::kAbs) {
    return {std::sqrt(SquaredModulus(Scaled(a, SafeScale(a)))) / SafeScale(a), 0};
  } else if constexpr (kOp == Op::kEqual) {
    return {Truth(a.re == b.re && a.im == b.im), 0};
  } else if constexpr (kOp == Op::kNotEqual) {
    return {Truth(a.re != b.re || a.im != b.im), 0};
  } else if constexpr (kOp == Op::kIsFinite) {
    return {Truth(IsFinite(a.re) && IsFinite(a.im)), 0};
  } else if constexpr (kOp == Op::kWhere) {
    return a.re != 0 || a.im != 0 ? b : c;
  } else {
    static_assert(kHandled<kOp>);
  }
}

BLASD_SHARED double ComputeReal(Op op, double a, double b, double c) {
  return VisitOp<kArithmetic>(op,
                              [&](auto tag) { return ComputeReal<decltype(tag)::value>(a, b, c); });
}

BLASD_SHARED Number ComputeComplex(Op op, Number a, Number b, Number c) {
  return VisitOp<kComplexArithmetic>(
      op, [&](auto tag) { return ComputeComplex<decltype(tag)::value>(a, b, c); });
}

}  // namespace blasd::kernels
