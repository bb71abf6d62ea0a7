// The state that a reduction keeps: how two states merge, and how one becomes the answer.
//
// Each is a whole number of 8-byte words, and starts as the state for no elements. Merge is
// commutative to the bit, so lanes that exchange states in pairs all end with the same one.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "blasd/operation.h"
#include "kernels/dispatch.h"
#include "kernels/element.h"
#include "kernels/extended.h"
#include "kernels/number.h"
#include "kernels/shared.h"

namespace blasd::kernels {

// For counts, and for 16- and 32-bit data, whose squares and products are exact in f64 and cannot
// leave its range.
struct PlainSum {
  double sum = 0;

  BLASD_SHARED void Merge(const PlainSum& other) { sum += other.sum; }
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

  // Once the sum is infinite, the error has become NaN, as Inf - Inf. It is then left out, so that
  // the result is that infinity.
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

  // An extended number. Each scale but 1 is 2^600 or 2^-600, which is half of kExtendedShift.
  BLASD_SHARED Number Result(Op op) const {
    const double root = std::sqrt(squares.Result(op).re);
    const double norm = root * Reciprocal(scale);
    return {norm, IsNormal(norm) || !IsFinite(root) ? 0 : root * scale};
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

BLASD_SHARED bool SeeksSmallest(Op op) {
  return IsIn(op, kReductionsWith<Accumulator::kSmallestMagnitude, Accumulator::kSmallestValue>);
}

// Whether it compares the elements with their signs, rather than their magnitudes.
BLASD_SHARED bool SeeksByValue(Op op) {
  return IsIn(op, kReductionsWith<Accumulator::kLargestValue, Accumulator::kSmallestValue>);
}

template <typename Ranked>
BLASD_SHARED bool Outranks(const Ranked& a, const Ranked& b) {
  return a.rank == b.rank ? a.position < b.position : a.rank > b.rank;
}

// The first element of the highest rank.
//
// A search by magnitude ranks keys. An element's key is the bits of its magnitude, with room above
// the finite ones: a complex sum that overflows takes the exponent that infinity had, and infinity
// and NaN move up.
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
  static BLASD_SHARED Key RankOfKey(bool smallest, Key key) {
    return smallest && key != kNan ? kInfinite - key : key;
  }

  // For a search by value. Zeros of both signs have one rank, and a NaN wins either way.
  static BLASD_SHARED Key RankOfValue(bool smallest, Real value) {
    const Key magnitude = BitCast<Key>(value) & F::kMagnitude;
    const bool negative = (BitCast<Key>(value) & F::kSign) != 0;
    if (magnitude > F::kInfinity) return ~Key{0};
    return negative == smallest ? F::kSign + magnitude : F::kSign - magnitude;
  }

  BLASD_SHARED void Merge(const Extreme& other) {
    if (Outranks(other, *this)) *this = other;
  }

  BLASD_SHARED Number Result(Op op) const {
    const auto ordinal = static_cast<double>(position == kNowhere ? 0 : position + 1);
    if (IsIn(op, kReductionsThat<Yields::kPositionFrom1>)) return {ordinal, 0};
    if (IsIn(op, kReductionsThat<Yields::kPositionFrom0>)) return {ordinal - 1, 0};
    return {SeeksByValue(op) ? Value(SeeksSmallest(op)) : Magnitude(SeeksSmallest(op)), 0};
  }

  // What a search by magnitude has found.
  BLASD_SHARED double Magnitude(bool smallest) const {
    if (position == kNowhere) return 0;
    const Key key = RankOfKey(smallest, static_cast<Key>(rank));
    if (key < F::kInfinity) return F::Widen(key);
    if (key < kInfinite) return 2.0 * F::Widen(key - F::kMinNormal);
    return key == kNan ? NAN : INFINITY;
  }

  // What a search by value has found.
  BLASD_SHARED double Value(bool smallest) const {
    if (position == kNowhere) return smallest ? INFINITY : -INFINITY;
    const auto key = static_cast<Key>(rank);
    const bool above = key >= F::kSign;
    const Key magnitude = above ? key - F::kSign : F::kSign - key;
    const bool negative = above == smallest && magnitude != 0 && magnitude <= F::kInfinity;
    return F::Widen(negative ? magnitude | F::kSign : magnitude);
  }
};

// The rank of every element that first_nonfinite finds, so that the first of them wins.
inline constexpr uint64_t kNonfiniteRank = 1;

enum class StateKind : uint8_t { kSquares, kRealSum, kSumLikeInput, kCount, kExtreme };

constexpr StateKind StateKindOf(Accumulator accumulator) {
  switch (accumulator) {
    case Accumulator::kSquares:
      return StateKind::kSquares;
    case Accumulator::kElements:
    case Accumulator::kProducts:
    case Accumulator::kConjugateProducts:
      return StateKind::kSumLikeInput;
    case Accumulator::kLargestMagnitude:
    case Accumulator::kSmallestMagnitude:
    case Accumulator::kLargestValue:
    case Accumulator::kSmallestValue:
    case Accumulator::kFirstNonfinite:
      return StateKind::kExtreme;
    case Accumulator::kNans:
    case Accumulator::kInfs:
    case Accumulator::kZeros:
    case Accumulator::kSubnormals:
      return StateKind::kCount;
    case Accumulator::kMagnitudes:
    case Accumulator::kNone:
      break;
  }
  return StateKind::kRealSum;
}

constexpr ReductionSet ReductionsKeeping(StateKind kind) {
  return kAllReductions &
         OpsWhere([kind](const OpInfo& row) { return StateKindOf(row.accumulator) == kind; });
}

template <StateKind kKind>
inline constexpr ReductionSet kReductionsKeeping = ReductionsKeeping(kKind);

// Calls `visit` with the empty state of reduction `op` over elements E.
template <typename E, typename Visitor>
BLASD_SHARED auto VisitState(Op op, Visitor&& visit) {
  using Real = typename E::Real;
  if (IsIn(op, kReductionsKeeping<StateKind::kSquares>)) return visit(Squares<Real>{});
  if (IsIn(op, kReductionsKeeping<StateKind::kExtreme>)) return visit(Extreme<Real>{});
  if constexpr (sizeof(Real) == 8) {
    if (IsIn(op, kReductionsKeeping<StateKind::kCount>)) return visit(PlainSum{});
  }
  if constexpr (E::kComplex) {
    if (IsIn(op, kReductionsKeeping<StateKind::kSumLikeInput>)) return visit(ComplexSum<Real>{});
  }
  return visit(SumOf<Real>{});
}

template <typename State>
inline constexpr int kWordsOf = sizeof(State) / sizeof(uint64_t);

}  // namespace blasd::kernels
