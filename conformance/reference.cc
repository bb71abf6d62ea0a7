#include "conformance/reference.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace blasd::conformance {
namespace {

using Extended = std::numeric_limits<long double>;
static_assert(Extended::digits >= 64 && Extended::max_exponent > 2100,
              "The reference needs more precision than f64, and room for its squares.");

// Lets an exact complex product have either zero, since the order of its terms is not promised.
constexpr double kEitherZero = 0x1p-300;

bool IsNan(Number z) { return std::isnan(z.real()) || std::isnan(z.imag()); }
bool IsFinite(Number z) { return std::isfinite(z.real()) && std::isfinite(z.imag()); }
bool IsWhole(double x) { return std::abs(x) < 0x1p24 && x == static_cast<int>(x); }
bool IsWhole(Number z) { return IsWhole(z.real()) && IsWhole(z.imag()); }
bool AreWhole(std::span<const Number> x) {
  return std::ranges::all_of(x, [](Number z) { return IsWhole(z); });
}
double Taxicab(Number z) { return std::abs(z.real()) + std::abs(z.imag()); }
double Epsilon(DType type) { return IsWide(type) ? 0x1p-52 : 0x1p-23; }

// Kahan's summation, so that the error does not grow with the length.
class Sum {
 public:
  void Add(long double term) {
    const long double corrected = term - excess_;
    const long double sum = sum_ + corrected;
    excess_ = std::isfinite(sum) ? (sum - sum_) - corrected : 0;
    sum_ = sum;
  }
  long double total() const { return sum_; }

 private:
  long double sum_ = 0;
  long double excess_ = 0;
};

Estimate Nrm2(DType type, std::span<const Number> x) {
  Sum squares;
  for (const std::complex<long double> z : x) {
    squares.Add(z.real() * z.real() + z.imag() * z.imag());
  }
  if (squares.total() < 0x1p24 && AreWhole(x)) {
    return {std::sqrt(static_cast<double>(squares.total()))};
  }
  const long double norm = std::sqrt(squares.total());
  return {norm, AllowedUlps(type) * Ulp(WorkingType(type), norm)};
}

Estimate Asum(DType type, std::span<const Number> x) {
  Sum sum;
  for (const std::complex<long double> z : x) sum.Add(std::abs(z.real()) + std::abs(z.imag()));
  if (sum.total() < 0x1p24 && AreWhole(x)) return {sum.total()};
  return {sum.total(), AllowedUlps(type) * Ulp(WorkingType(type), sum.total())};
}

Estimate Dot(DType type, bool conjugate, std::span<const Number> x, std::span<const Number> y) {
  Sum real;
  Sum imag;
  long double size = 0;
  for (size_t i = 0; i < x.size(); ++i) {
    const std::complex<long double> a = conjugate ? std::conj(x[i]) : x[i];
    const std::complex<long double> b = y[i];
    real.Add(a.real() * b.real() - a.imag() * b.imag());
    if (IsComplex(type)) imag.Add(a.real() * b.imag() + a.imag() * b.real());
    size +=
        IsComplex(type) ? std::sqrt(std::norm(a) * std::norm(b)) : std::abs(a.real() * b.real());
  }
  const bool exact = !std::isfinite(size) || (size < 0x1p23 && AreWhole(x) && AreWhole(y));
  return {{real.total(), imag.total()}, exact ? 0 : kAllowedDotEpsilons * Epsilon(type) * size};
}

// |re| + |im| in the working precision, as if its exponent had no upper limit.
long double Magnitude(DType type, Number z) {
  if (!IsComplex(type)) return std::abs(z.real());
  const double sum = IsWide(type) ? Taxicab(z) : static_cast<float>(Taxicab(z));
  return std::isinf(sum) ? 2.0L * Round(type, Taxicab(z / 2.0)) : sum;
}

struct Peak {
  int64_t position = 0;  // 1-based.
  long double magnitude = 0;
};

Peak FindPeak(DType type, bool largest, std::span<const Number> x) {
  Peak peak;
  for (int64_t i = 0; i < std::ssize(x); ++i) {
    if (IsNan(x[i])) return {i + 1, Extended::quiet_NaN()};
    const long double magnitude = Magnitude(type, x[i]);
    if (i == 0 || (largest ? magnitude > peak.magnitude : magnitude < peak.magnitude)) {
      peak = {i + 1, magnitude};
    }
  }
  return peak;
}

int64_t CountAbnormal(Op op, DType type, std::span<const Number> x) {
  Finding census;
  for (int64_t i = 0; i < std::ssize(x); ++i) Count(type, x[i], {0, i}, census);
  if (op == Op::kCountNan) return census.nan;
  if (op == Op::kCountInf) return census.inf;
  if (op == Op::kCountZero) return census.zero;
  if (op == Op::kCountSubnormal) return census.subnormal;
  return census.first_nonfinite ? census.first_nonfinite->position : -1;
}

bool ComputesInF32(DType type, double alpha) {
  return !IsWide(type) && std::abs(alpha) >= std::numeric_limits<float>::min() &&
         std::abs(alpha) <= std::numeric_limits<float>::max();
}

double MultiplyAdd(DType type, double alpha, double x, double y) {
  if (!ComputesInF32(type, alpha)) return std::fma(alpha, x, y);
  return std::fma(static_cast<float>(alpha), static_cast<float>(x), static_cast<float>(y));
}

double Multiply(DType type, double alpha, double x) {
  return ComputesInF32(type, alpha) ? static_cast<float>(alpha) * static_cast<float>(x) : alpha * x;
}

Product ComplexMultiplyAdd(DType type, Number alpha, Number x, Number y) {
  const Number value(alpha.real() * x.real() - alpha.imag() * x.imag() + y.real(),
                     alpha.real() * x.imag() + alpha.imag() * x.real() + y.imag());
  const double size = Taxicab(alpha) * Taxicab(x) + Taxicab(y);
  if (size < 0x1p24 && IsWhole(alpha) && IsWhole(x) && IsWhole(y)) return {value, kEitherZero};
  // Half an epsilon for each rounding: alpha's, two of the daemon's, and three of these.
  return {value, 3 * Epsilon(type) * size};
}

bool AllowsPart(DType type, long double exact, long double slack, double got) {
  if (std::isnan(exact)) return std::isnan(got);
  if (slack == 0 || std::isinf(exact)) return got == Round(type, exact);
  if (std::abs(got - exact) <= slack) return true;
  // A type that is too narrow or too coarse for the slack holds a good answer, rounded.
  return (std::isinf(got) || slack < Ulp(type, exact)) && Round(type, exact - slack) <= got &&
         got <= Round(type, exact + slack);
}

Estimate Truth(bool holds) { return {holds ? 1.0L : 0.0L}; }

// Complex products, quotients and moduli have several right algorithms.
Estimate Roughly(std::complex<long double> exact) {
  return {exact, 4 * Epsilon(DType::kF64) * std::abs(exact)};
}

}  // namespace

Number Estimate::Rounded(DType type) const {
  return {Round(type, exact.real()), Round(type, exact.imag())};
}

bool Estimate::Allows(DType type, Number got) const {
  return AllowsPart(type, exact.real(), slack, got.real()) &&
         AllowsPart(type, exact.imag(), slack, got.imag());
}

Estimate Reduce(Op op, DType type, std::span<const Number> x, std::span<const Number> y) {
  switch (op) {
    case Op::kNrm2:
      return Nrm2(type, x);
    case Op::kAsum:
      return Asum(type, x);
    case Op::kDot:
    case Op::kDotc:
      return Dot(type, op == Op::kDotc, x, y);
    case Op::kIamax:
    case Op::kIamin:
      return {static_cast<long double>(FindPeak(type, op == Op::kIamax, x).position)};
    case Op::kAmax:
    case Op::kAmin:
      return {FindPeak(type, op == Op::kAmax, x).magnitude};
    default:
      return {static_cast<long double>(CountAbnormal(op, type, x))};
  }
}

Product Scal(DType type, const Scalar& alpha, Number x) {
  const double* real = std::get_if<double>(&alpha);
  if (real == nullptr) return ComplexMultiplyAdd(type, std::get<Number>(alpha), x, 0);
  return {{Multiply(type, *real, x.real()), Multiply(type, *real, x.imag())}};
}

Product Axpy(DType type, const Scalar& alpha, Number x, Number y) {
  const double* real = std::get_if<double>(&alpha);
  if (real == nullptr) return ComplexMultiplyAdd(type, std::get<Number>(alpha), x, y);
  return {
      {MultiplyAdd(type, *real, x.real(), y.real()), MultiplyAdd(type, *real, x.imag(), y.imag())}};
}

Estimate Calculate(Op op, bool is_complex, std::span<const Number> operands) {
  const Number a = operands.front();
  const Number b = operands.back();
  const std::complex<long double> wide_a = a;
  const std::complex<long double> wide_b = b;
  switch (op) {
    case Op::kAdd:
      return {a + b};
    case Op::kSubtract:
      return {a - b};
    case Op::kMultiply:
      return is_complex ? Roughly(wide_a * wide_b) : Estimate{a.real() * b.real()};
    case Op::kDivide:
      return is_complex ? Roughly(wide_a / wide_b) : Estimate{a.real() / b.real()};
    case Op::kMin:
      return {IsNan(a) || a.real() < b.real() ? a : b};
    case Op::kMax:
      return {IsNan(a) || a.real() > b.real() ? a : b};
    case Op::kSqrt:
      return {std::sqrt(a.real())};
    case Op::kAbs:
      // Unlike hypot, the contract ranks a NaN part above an infinite one.
      return is_complex && !IsNan(a) ? Roughly(std::abs(wide_a)) : Estimate{Taxicab(a)};
    case Op::kLess:
      return Truth(a.real() < b.real());
    case Op::kLessEqual:
      return Truth(a.real() <= b.real());
    case Op::kGreater:
      return Truth(a.real() > b.real());
    case Op::kGreaterEqual:
      return Truth(a.real() >= b.real());
    case Op::kEqual:
      return Truth(a == b);
    case Op::kNotEqual:
      return Truth(a != b);
    case Op::kIsFinite:
      return Truth(IsFinite(a));
    default:
      return {a != 0.0 ? operands[1] : operands[2]};
  }
}

void Count(DType type, Number element, ElementIndex index, Finding& finding) {
  const double smallest_normal = type == DType::kF16 ? 0x1p-14
                                 : IsWide(type)      ? 0x1p-1022
                                                     : 0x1p-126;
  const auto is_subnormal = [&](double x) { return x != 0 && std::abs(x) < smallest_normal; };
  if (!IsFinite(element)) {
    ++(IsNan(element) ? finding.nan : finding.inf);
    if (!finding.first_nonfinite) finding.first_nonfinite = index;
  }
  if (element == 0.0) ++finding.zero;
  if (is_subnormal(element.real()) || is_subnormal(element.imag())) ++finding.subnormal;
}

}  // namespace blasd::conformance
