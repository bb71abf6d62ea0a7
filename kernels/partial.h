// The partial results of reductions: how two merge, and how one becomes the answer.
//
// Each is a whole number of 8-byte words, and starts as the result for no elements. Merge is
// commutative to the bit, so every lane of a butterfly ends with the same result.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "blasd/operation.h"
#include "kernels/element.h"
#include "kernels/number.h"
#include "kernels/shared.h"

namespace blasd::kernels {

// For 16- and 32-bit data, whose squares and products are exact in f64 and cannot leave its range.
struct PlainSum {
  double sum = 0;

  BLASD_SHARED void Merge(const PlainSum& other) { sum += other.sum; }
  BLASD_SHARED PlainSum Negated() const { return {-sum}; }
  BLASD_SHARED Number Result(Op /*op*/) const { return {sum, 0}; }
};

// For 64-bit data. Terms are added plainly in chains of kChain, and chains without rounding error,
// so a sum of any length is off by at most kChain roundings.
struct CompensatedSum {
  static constexpr int kChain = 4;

  double sum = 0;
  double error = 0;

  BLASD_SHARED void Merge(const CompensatedSum& other) {
    const double total = sum + other.sum;
    const double part = total - sum;
    error = (error + other.error) + ((sum - (total - part)) + (other.sum - part));
    sum = total;
  }

  BLASD_SHARED CompensatedSum Negated() const { return {-sum, -error}; }

  // Beside an infinite sum the error is NaN.
  BLASD_SHARED Number Result(Op /*op*/) const { return {IsFinite(error) ? sum + error : sum, 0}; }
};

template <typename Real>
using SumOf = std::conditional_t<sizeof(Real) == 4, PlainSum, CompensatedSum>;

template <typename Real>
struct ComplexSum {
  SumOf<Real> re;
  SumOf<Real> im;

  BLASD_SHARED void Merge(const ComplexSum& other) {
    re.Merge(other.re);
    im.Merge(other.im);
  }
  BLASD_SHARED Number Result(Op op) const { return {re.Result(op).re, im.Result(op).re}; }
};

template <typename Real>
struct Squares {
  PlainSum squares;

  BLASD_SHARED void Merge(const Squares& other) { squares.Merge(other.squares); }
  BLASD_SHARED Number Result(Op /*op*/) const { return {std::sqrt(squares.sum), 0}; }
};

// The squares of f64 elements times `scale`. As in Blue's algorithm there are three scales, but the
// largest of a run of elements chooses for all of them: what then underflows is negligible.
template <>
struct Squares<double> {
  CompensatedSum squares;
  double scale = 0x1p600;

  // A NaN takes the scale of the largest numbers, so that no merge drops it.
  static BLASD_SHARED double ScaleFor(uint64_t largest_magnitude) {
    return SafeScale({BitCast<double>(Least(largest_magnitude, F64Format::kInfinity)), 0});
  }

  BLASD_SHARED void Merge(Squares other) {
    if (scale != other.scale) {
      const double common = Least(scale, other.scale);
      Rescale(common);
      other.Rescale(common);
    }
    squares.Merge(other.squares);
  }

  BLASD_SHARED Number Result(Op op) const {
    return {std::sqrt(squares.Result(op).re) * Reciprocal(scale), 0};
  }

 private:
  // Of a power of two, by negating its exponent.
  static BLASD_SHARED double Reciprocal(double power) {
    return BitCast<double>(2 * BitCast<uint64_t>(1.0) - BitCast<uint64_t>(power));
  }

  BLASD_SHARED void Rescale(double to) {
    const double ratio = to * Reciprocal(scale);
    squares = {squares.sum * ratio * ratio, squares.error * ratio * ratio};
    scale = to;
  }
};

BLASD_SHARED bool SeeksSmallest(Op op) { return op == Op::kIamin || op == Op::kAmin; }

template <typename Ranked>
BLASD_SHARED bool Outranks(const Ranked& a, const Ranked& b) {
  return a.rank == b.rank ? a.position < b.position : a.rank > b.rank;
}

// The first element of the highest rank.
//
// An element's key is the bits of its magnitude, with room above the finite ones: a complex sum
// that overflows takes the exponent that infinity had, and infinity and NaN move up.
template <typename Real>
struct Extreme {
  using F = NativeFormat<Real>;
  using Key = typename F::Bits;

  static constexpr Key kInfinite = F::kSign;
  static constexpr Key kNan = F::kSign + 1;
  static constexpr int64_t kNowhere = INT64_MAX;

  uint64_t rank = 0;
  int64_t position = kNowhere;

  static BLASD_SHARED Key KeyOf(Real value) {
    const Key bits = BitCast<Key>(value) & F::kMagnitude;
    if (bits < F::kInfinity) return bits;
    return bits == F::kInfinity ? kInfinite : kNan;
  }

  static BLASD_SHARED Key KeyOf(Complex<Real> value) {
    const Key key = KeyOf(std::fabs(value.re) + std::fabs(value.im));
    if (key != kInfinite) return key;
    const Key halved = KeyOf(std::fabs(value.re) / 2 + std::fabs(value.im) / 2);
    return halved == kInfinite ? kInfinite : halved + F::kMinNormal;
  }

  // A NaN wins either way. This is its own inverse.
  static BLASD_SHARED Key RankOf(Op op, Key key) {
    return SeeksSmallest(op) && key != kNan ? kInfinite - key : key;
  }

  BLASD_SHARED void Merge(const Extreme& other) {
    if (Outranks(other, *this)) *this = other;
  }

  BLASD_SHARED Number Result(Op op) const {
    const auto ordinal = static_cast<double>(position == kNowhere ? 0 : position + 1);
    if (op == Op::kIamax || op == Op::kIamin) return {ordinal, 0};
    if (op == Op::kFirstNonfinite) return {ordinal - 1, 0};
    if (position == kNowhere) return {0, 0};
    const Key key = RankOf(op, static_cast<Key>(rank));
    if (key < F::kInfinity) return {F::Widen(key), 0};
    if (key < kInfinite) return {2.0 * F::Widen(key - F::kMinNormal), 0};
    return {key == kNan ? NAN : INFINITY, 0};
  }
};

// Calls `visit` with the empty partial result of reduction `op` over elements E.
template <typename E, typename Visitor>
BLASD_SHARED auto VisitPartial(Op op, Visitor&& visit) {
  using Real = typename E::Real;
  if (op == Op::kNrm2) return visit(Squares<Real>{});
  if ((op >= Op::kIamax && op <= Op::kAmin) || op == Op::kFirstNonfinite) {
    return visit(Extreme<Real>{});
  }
  if constexpr (E::kComplex) {
    if (op == Op::kDot || op == Op::kDotc) return visit(ComplexSum<Real>{});
  }
  return visit(SumOf<Real>{});
}

template <typename Partial>
inline constexpr int kWordsOf = sizeof(Partial) / sizeof(uint64_t);

// The figure of a census that a counting operation asks for.
BLASD_SHARED int CountOf(Op op, const Census& census) {
  if (op == Op::kCountNan) return census.nan;
  if (op == Op::kCountInf) return census.inf;
  return op == Op::kCountZero ? census.zero : census.subnormal;
}

}  // namespace blasd::kernels
