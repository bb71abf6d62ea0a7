// The states of reproducible sums. Their merge is exact, so any order of merging gives the same
// bits. kernels/addend.h has the way from elements to digits.
#pragma once

#include <cmath>
#include <cstdint>

#include "blasd/operation.h"
#include "kernels/addend.h"
#include "kernels/dispatch.h"
#include "kernels/extended.h"
#include "kernels/number.h"
#include "kernels/shared.h"
#include "kernels/state.h"

namespace blasd::kernels {

// What a loop keeps. It has room for 2^15 addends that have no error, or half as many that do.
struct DigitSums {
  int top = 0;
  uint64_t of_bin[kKeptBins] = {};  // From `top` down, in two's complement.
  double values = 0;                // The addends' plain sum, which is finite only if they all are.
};

// With `wanted`, makes room for a higher bin, and drops the lowest.
template <typename Bin>
BLASD_SHARED void ShiftBinsIf(bool wanted, Bin (&bins)[kKeptBins]) {
  Bin above = 0;
  for (Bin& bin : bins) {
    const Bin old = bin;
    bin = wanted ? above : old;
    above = old;
  }
}

class BinnedSum {
 public:
  BinnedSum() = default;

  BLASD_SHARED explicit BinnedSum(const DigitSums& sums) {
    if (!IsFinite(sums.values)) {
      infinities_ = (sums.values < 0 ? 0 : kPositive) | (sums.values > 0 ? 0 : kNegative);
      return;
    }
    top_ = static_cast<uint16_t>(sums.top);
    for (int bin = 0; bin < kKeptBins; ++bin) {
      low_[bin] = sums.of_bin[bin];
      high_[bin] = static_cast<int64_t>(sums.of_bin[bin]) < 0 ? UINT32_MAX : 0;
    }
  }

  BLASD_SHARED int top() const { return top_; }

  // No bin carries into the next, since a larger term may yet make the sum drop it whole.
  BLASD_SHARED void Merge(BinnedSum other) {
    if (top_ != other.top_) {
      const uint16_t common = Greatest(top_, other.top_);
      RaiseTo(common);
      other.RaiseTo(common);
    }
    infinities_ |= other.infinities_;
    for (int bin = 0; bin < kKeptBins; ++bin) {
      low_[bin] += other.low_[bin];
      high_[bin] += other.high_[bin] + (low_[bin] < other.low_[bin] ? 1 : 0);
    }
  }

  BLASD_SHARED Number Result(Op op) const {
    if (infinities_ != 0) return {Nonfinite(), 0};
    return {Scaled(InUnits().Result(op).re, unit_exponent()), 0};
  }

  // As an extended number.
  BLASD_SHARED Number SquareRoot() const {
    if (infinities_ != 0) return {Nonfinite(), 0};
    const CompensatedSum squares = InUnits();
    const double first = std::sqrt(squares.sum + squares.error);
    if (first == 0) return {0, 0};
    // One step of Newton's method takes in the digits that the rounded sum has lost.
    const double root =
        first + (std::fma(-first, first, squares.sum) + squares.error) / (2 * first);
    Number norm = {Scaled(root, unit_exponent() / 2), 0};
    if (!IsNormal(norm.re)) norm.im = Scaled(root, unit_exponent() / 2 - ShiftOf(norm));
    return norm;
  }

 private:
  // A NaN counts as both.
  static constexpr uint16_t kPositive = 1;
  static constexpr uint16_t kNegative = 2;

  // x * 2^exponent, rounded once, for an integer or its root.
  static BLASD_SHARED double Scaled(double x, int exponent) {
    return x * PowerOfTwo(exponent / 2) * PowerOfTwo(exponent - exponent / 2);
  }

  BLASD_SHARED double Nonfinite() const {
    if (infinities_ == kPositive) return INFINITY;
    return infinities_ == kNegative ? -INFINITY : NAN;
  }

  BLASD_SHARED int unit_exponent() const { return UnitExponent(top_ - (kKeptBins - 1)); }

  // In units of the lowest bin. The high places come first, so that they cancel exactly.
  BLASD_SHARED CompensatedSum InUnits() const {
    constexpr int64_t kBase = int64_t{1} << kDigitBits;
    CompensatedSum total;
    double place = PowerOfTwo(kKeptBins * kDigitBits);
    int64_t from_above = 0;
    for (int bin = 0; bin < kKeptBins; ++bin, place /= kBase) {
      const int64_t carry = static_cast<int32_t>(high_[bin]) * (int64_t{1} << (64 - kDigitBits)) +
                            static_cast<int64_t>(low_[bin] >> kDigitBits);
      total.Merge({static_cast<double>(from_above + carry) * place});
      from_above = static_cast<int64_t>(low_[bin] % kBase);
    }
    total.Merge({static_cast<double>(from_above)});
    return total;
  }

  BLASD_SHARED void RaiseTo(uint16_t top) {
    for (int step = 0; step < kKeptBins; ++step) {
      ShiftBinsIf(top_ + step < top, low_);
      ShiftBinsIf(top_ + step < top, high_);
    }
    top_ = top;
  }

  // Each bin has 96 bits, in two's complement. That is room for 2^46 elements.
  uint64_t low_[kKeptBins] = {};
  uint32_t high_[kKeptBins] = {};
  uint16_t top_ = 0;
  uint16_t infinities_ = 0;  // The signs of those among the terms.
};

struct BinnedSquares {
  BinnedSum squares;

  BLASD_SHARED void Merge(const BinnedSquares& other) { squares.Merge(other.squares); }
  BLASD_SHARED Number Result(Op /*op*/) const { return squares.SquareRoot(); }
};

struct ComplexBinnedSum {
  BinnedSum re;
  BinnedSum im;

  BLASD_SHARED void Merge(const ComplexBinnedSum& other) {
    re.Merge(other.re);
    im.Merge(other.im);
  }
  BLASD_SHARED Number Result(Op op) const { return {re.Result(op).re, im.Result(op).re}; }
};

// The reductions that round, and so keep another state in a reproducible graph.
inline constexpr ReductionSet kBinnedReductions =
    kReductionsWith<Accumulator::kSquares, Accumulator::kMagnitudes, Accumulator::kElements,
                    Accumulator::kProducts, Accumulator::kConjugateProducts>;

// Calls `visit` with the empty state of one of those, over complex elements or real ones.
template <typename Visitor>
BLASD_SHARED auto VisitBinnedState(Op op, bool complex, Visitor&& visit) {
  if (IsIn(op, kReductionsKeeping<StateKind::kSquares>)) return visit(BinnedSquares{});
  if (complex && IsIn(op, kReductionsKeeping<StateKind::kSumLikeInput>)) {
    return visit(ComplexBinnedSum{});
  }
  return visit(BinnedSum{});
}

// VisitState, for a graph that may be reproducible.
template <typename E, typename Visitor>
BLASD_SHARED auto VisitState(Op op, bool reproducible, Visitor&& visit) {
  if (reproducible && IsIn(op, kBinnedReductions)) return VisitBinnedState(op, E::kComplex, visit);
  return VisitState<E>(op, visit);
}

}  // namespace blasd::kernels
