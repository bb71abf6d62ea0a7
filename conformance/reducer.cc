#include <cmath>
#include <limits>

#include "conformance/reference.h"

namespace blasd::conformance {
namespace {

using Wide = std::complex<long double>;

using WideLimits = std::numeric_limits<long double>;
static_assert(WideLimits::digits >= 64 && WideLimits::max_exponent > 2100,
              "The reference needs more precision than f64, and room for its squares.");

// f32 holds every integer below this, so no order of adding them rounds.
constexpr long double kExactSums = 0x1p24;

// What one element, or one pair, adds to a sum.
struct Addend {
  long double real = 0;
  long double imag = 0;
  long double size = 0;
};

double FiniteOrZero(double x) { return std::isfinite(x) ? x : 0; }
Number FiniteParts(Number z) { return {FiniteOrZero(z.real()), FiniteOrZero(z.imag())}; }

bool AreWhole(std::span<const Number> x) {
  for (const Number z : x) {
    if (!IsWhole(FiniteParts(z))) return false;
  }
  return true;
}

long double SquaredModulus(Wide z) { return z.real() * z.real() + z.imag() * z.imag(); }
long double Modulus(Wide z) {
  return z.imag() == 0 ? std::abs(z.real()) : std::sqrt(SquaredModulus(z));
}

Addend ProductOf(DType type, Wide x, Wide y) {
  return {x.real() * y.real() - x.imag() * y.imag(),
          IsComplex(type) ? x.real() * y.imag() + x.imag() * y.real() : 0, Modulus(x) * Modulus(y)};
}

Addend OneIf(bool holds) { return {holds ? 1.0L : 0.0L}; }

// |re| + |im| in the working precision, as if its exponent had no upper limit.
long double Magnitude(DType type, Number z) {
  if (!IsComplex(type)) return std::abs(z.real());
  const double sum = IsWide(type) ? Taxicab(z) : static_cast<float>(Taxicab(z));
  return std::isinf(sum) ? 2.0L * Round(type, Taxicab(z / 2.0)) : sum;
}

double NormAccuracy(DType type) { return AllowedUlps(type) * Epsilon(type); }

}  // namespace

void Reducer::Sum::Add(long double term) {
  const long double corrected = term - excess;
  const long double sum = total + corrected;
  excess = std::isfinite(sum) ? (sum - total) - corrected : 0;
  total = sum;
}

template <typename Term>
void Reducer::AddTerms(size_t count, Term term) {
  // As locals, these stay in registers.
  Sum real = real_;
  Sum imag = imag_;
  long double size = size_;
  for (size_t i = 0; i < count; ++i) {
    const Addend addend = term(i);
    real.Add(addend.real);
    if (addend.imag != 0) imag.Add(addend.imag);
    if (std::isfinite(addend.size)) size += addend.size;
  }
  real_ = real;
  imag_ = imag;
  size_ = size;
}

void Reducer::Consider(long double key, int64_t position) {
  if (position_ >= 0 && (key <= key_ || std::isnan(key_))) return;
  key_ = key;
  position_ = position;
}

template <typename Key>
void Reducer::Search(std::span<const Number> x, Key key) {
  for (int64_t i = 0; i < std::ssize(x); ++i) Consider(key(x[i]), length_ + i);
}

void Reducer::Add(std::span<const Number> x, std::span<const Number> y) {
  const size_t n = x.size();
  switch (InfoOf(op_).accumulator) {
    case Accumulator::kSquares:
      AddTerms(n, [&](size_t i) { return Addend{SquaredModulus(x[i])}; });
      break;
    case Accumulator::kMagnitudes:
      AddTerms(n, [&](size_t i) {
        const Wide z = x[i];
        return Addend{std::abs(z.real()) + std::abs(z.imag())};
      });
      break;
    case Accumulator::kElements:
      AddTerms(n, [&](size_t i) {
        return Addend{x[i].real(), x[i].imag(), Modulus(FiniteParts(x[i]))};
      });
      break;
    case Accumulator::kProducts:
      AddTerms(n, [&](size_t i) { return ProductOf(type_, x[i], y[i]); });
      break;
    case Accumulator::kConjugateProducts:
      AddTerms(n, [&](size_t i) { return ProductOf(type_, std::conj(x[i]), y[i]); });
      break;
    case Accumulator::kNans:
      AddTerms(n, [&](size_t i) { return OneIf(IsNan(x[i])); });
      break;
    case Accumulator::kInfs:
      AddTerms(n, [&](size_t i) { return OneIf(!IsFinite(x[i]) && !IsNan(x[i])); });
      break;
    case Accumulator::kZeros:
      AddTerms(n, [&](size_t i) { return OneIf(x[i] == 0.0); });
      break;
    case Accumulator::kSubnormals:
      AddTerms(n, [&](size_t i) { return OneIf(IsSubnormal(type_, x[i])); });
      break;
    case Accumulator::kLargestMagnitude:
      Search(x, [&](Number z) { return Magnitude(type_, z); });
      break;
    case Accumulator::kSmallestMagnitude:
      Search(x, [&](Number z) { return -Magnitude(type_, z); });
      break;
    case Accumulator::kLargestValue:
      Search(x, [](Number z) { return z.real(); });
      break;
    case Accumulator::kSmallestValue:
      Search(x, [](Number z) { return -z.real(); });
      break;
    case Accumulator::kFirstNonfinite:
      Search(x, [](Number z) { return IsFinite(z) ? 0 : 1; });
      break;
    case Accumulator::kNone:
      break;
  }
  whole_ = whole_ && AreWhole(x) && (!IsPaired(op_) || AreWhole(y));
  length_ += std::ssize(x);
}

void Reducer::Append(const Reducer& later) {
  if (later.length_ == 0) return;
  if (length_ == 0 || NormAccuracy(later.type_) > NormAccuracy(type_)) type_ = later.type_;
  real_.Add(later.real_.total);
  imag_.Add(later.imag_.total);
  size_ += later.size_;
  whole_ &= later.whole_;
  merged_ = true;
  if (later.position_ >= 0) Consider(later.key_, length_ + later.position_);
  length_ += later.length_;
}

Estimate Reducer::Result() const {
  const long double total = real_.total;
  const auto within_ulps = [&](long double exact) {
    return Estimate{exact, AllowedUlps(type_) * Ulp(WorkingType(type_), exact)};
  };
  // A search has one answer, which its operation gives as a position or as a number.
  const auto found = [&](long double number, int64_t position) -> Estimate {
    if (!YieldsPosition(op_)) return {number};
    const int first = InfoOf(op_).yields == Yields::kPositionFrom1 ? 1 : 0;
    return {static_cast<long double>(position + first)};
  };
  // Adding +0 turns -0 into +0.
  const long double key = length_ == 0 ? -WideLimits::infinity() : key_ + 0;
  switch (InfoOf(op_).accumulator) {
    case Accumulator::kSquares:
      if (whole_ && total < kExactSums) {
        // Narrow norms may be merged as a norm of f64 values, whose roots are no longer integers.
        const double root = std::sqrt(static_cast<double>(total));
        const bool of_values = merged_ && !IsWide(type_);
        return {root, of_values ? AllowedUlps(DType::kF64) * Ulp(DType::kF64, root) : 0};
      }
      return within_ulps(std::sqrt(total));
    case Accumulator::kMagnitudes:
      return whole_ && total < kExactSums ? Estimate{total} : within_ulps(total);
    case Accumulator::kElements:
    case Accumulator::kProducts:
    case Accumulator::kConjugateProducts: {
      const bool exact = whole_ && size_ < kExactSums / 2;
      return {{total, imag_.total}, exact ? 0 : kAllowedDotEpsilons * Epsilon(type_) * size_};
    }
    case Accumulator::kNans:
    case Accumulator::kInfs:
    case Accumulator::kZeros:
    case Accumulator::kSubnormals:
      return {total};
    case Accumulator::kLargestMagnitude:
    case Accumulator::kSmallestMagnitude:
      return found(std::abs(key_), position_);
    case Accumulator::kLargestValue:
      return found(key, position_);
    case Accumulator::kSmallestValue:
      return found(0 - key, position_);
    case Accumulator::kFirstNonfinite:
      return found(0, key_ == 1 ? position_ : -1);
    case Accumulator::kNone:
      break;
  }
  return {WideLimits::quiet_NaN()};
}

Estimate Reduce(Op op, DType type, std::span<const Number> x, std::span<const Number> y) {
  Reducer reducer(op, type);
  reducer.Add(x, y);
  return reducer.Result();
}

}  // namespace blasd::conformance
