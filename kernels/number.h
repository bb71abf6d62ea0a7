// The numbers that flow between nodes: their arithmetic, and their way to and from memory.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>

#include "blasd/operation.h"
#include "kernels/element.h"
#include "kernels/shared.h"

namespace blasd::kernels {

template <typename Real>
struct Complex {
  Real re;
  Real im;
};

// One item of a value. A real one has im = 0. Positions and counts are held exactly, since none
// comes near 2^53.
using Number = Complex<double>;

BLASD_SHARED bool IsFinite(double value) {
  return (BitCast<uint64_t>(value) & F64Format::kMagnitude) < F64Format::kInfinity;
}

template <typename Real>
BLASD_SHARED Complex<Real> Multiply(Complex<Real> a, Complex<Real> b) {
  return {std::fma(a.re, b.re, -(a.im * b.im)), std::fma(a.re, b.im, a.im * b.re)};
}

// A power of two that brings the larger part of `a` where its square is far from both ends of the
// range.
BLASD_SHARED double SafeScale(Number a) {
  const double larger = Greatest(std::fabs(a.re), std::fabs(a.im));
  if (larger > 0x1p400) return 0x1p-600;
  return larger < 0x1p-400 ? 0x1p600 : 1.0;
}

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

BLASD_SHARED Number Truth(bool holds) { return {holds ? 1.0 : 0.0, 0}; }

// An arithmetic operation on reals. `c` is used by kWhere alone.
BLASD_SHARED double ComputeReal(Op op, double a, double b, double c) {
  switch (op) {
    case Op::kAdd:
      return a + b;
    case Op::kSubtract:
      return a - b;
    case Op::kMultiply:
      return a * b;
    case Op::kDivide:
      return a / b;
    case Op::kMin:
      return a != a || a <= b ? a : b;
    case Op::kMax:
      return a != a || a >= b ? a : b;
    case Op::kSqrt:
      return std::sqrt(a);
    case Op::kAbs:
      return std::fabs(a);
    case Op::kLess:
      return Truth(a < b).re;
    case Op::kLessEqual:
      return Truth(a <= b).re;
    case Op::kGreater:
      return Truth(a > b).re;
    case Op::kGreaterEqual:
      return Truth(a >= b).re;
    case Op::kEqual:
      return Truth(a == b).re;
    case Op::kNotEqual:
      return Truth(a != b).re;
    case Op::kIsFinite:
      return Truth(IsFinite(a)).re;
    default:
      return a != 0 ? b : c;
  }
}

// The same where some operand is complex. A factor or divisor with no imaginary part acts on each
// part alone, so that an infinite part does not turn the other into NaN.
BLASD_SHARED Number ComputeComplex(Op op, Number a, Number b, Number c) {
  switch (op) {
    case Op::kAdd:
      return {a.re + b.re, a.im + b.im};
    case Op::kSubtract:
      return {a.re - b.re, a.im - b.im};
    case Op::kMultiply:
      if (b.im == 0) return Scaled(a, b.re);
      return a.im == 0 ? Scaled(b, a.re) : Multiply(a, b);
    case Op::kDivide:
      return b.im == 0 ? Number{a.re / b.re, a.im / b.re} : Divide(a, b);
    case Op::kAbs:
      return {std::sqrt(SquaredModulus(Scaled(a, SafeScale(a)))) / SafeScale(a), 0};
    case Op::kEqual:
      return Truth(a.re == b.re && a.im == b.im);
    case Op::kNotEqual:
      return Truth(a.re != b.re || a.im != b.im);
    case Op::kIsFinite:
      return Truth(IsFinite(a.re) && IsFinite(a.im));
    default:
      return a.re != 0 || a.im != 0 ? b : c;
  }
}

BLASD_SHARED Number Compute(Op op, bool complex, Number a, Number b, Number c) {
  return complex ? ComputeComplex(op, a, b, c) : Number{ComputeReal(op, a.re, b.re, c.re), 0};
}

// `type` is f64 or c128.
BLASD_SHARED Number LoadValue(const std::byte* address, DType type) {
  const auto* parts = reinterpret_cast<const double*>(address);
  return {parts[0], type == DType::kC128 ? parts[1] : 0};
}

BLASD_SHARED Number LoadNumber(const std::byte* address, DType type) {
  if (type == DType::kI32) {
    return {static_cast<double>(*reinterpret_cast<const int32_t*>(address)), 0};
  }
  if (type == DType::kI64) {
    return {static_cast<double>(*reinterpret_cast<const int64_t*>(address)), 0};
  }
  return VisitType(type, [&](auto tag) {
    using E = Element<decltype(tag)::value>;
    const auto* parts = reinterpret_cast<const typename E::Bits*>(address);
    return Number{E::Widen(parts[0]), E::kComplex ? E::Widen(parts[1]) : 0};
  });
}

// Rounds `number` once and stores it. Returns the class of what was stored.
BLASD_SHARED Census StoreNumber(Number number, std::byte* address, DType type) {
  Census census;
  if (type == DType::kI64) {
    *reinterpret_cast<int64_t*>(address) = static_cast<int64_t>(number.re);
  } else if (type == DType::kI32) {
    *reinterpret_cast<int32_t*>(address) = static_cast<int32_t>(number.re);
  } else {
    VisitType(type, [&](auto tag) {
      using E = Element<decltype(tag)::value>;
      using Bits = typename E::Bits;
      const Bits re = E::Narrow(ToWorking<E>(number.re));
      const Bits im = E::kComplex ? E::Narrow(ToWorking<E>(number.im)) : 0;
      reinterpret_cast<Bits*>(address)[0] = re;
      if (E::kComplex) reinterpret_cast<Bits*>(address)[1] = im;
      if (E::kComplex || !E::IsNormal(re)) census.Add<E>(0, re, im);
    });
  }
  return census;
}

}  // namespace blasd::kernels
