// Runs a kMeasure step on a lane's tile. The work that its reductions share is done once.
#pragma once

#include <cstdint>

#include "kernels/hip/block.h"
#include "kernels/hip/device.h"
#include "kernels/hip/magnitudes.h"
#include "kernels/hip/query.h"
#include "kernels/hip/sums.h"
#include "kernels/hip/tile.h"
#include "kernels/partial.h"
#include "kernels/pass.h"

namespace blasd::kernels {

// `Totals` is one of totals.h.
template <DType kType, typename Totals>
class Measure {
 public:
  BLASD_DEVICE Measure(const Block& block, BoundStep& step, const Reach<kType>& reach,
                       Totals totals)
      : block_(block),
        step_(step),
        asked_(step.header.reductions),
        reach_(reach),
        totals_(totals) {}

  BLASD_DEVICE void Of(const Tile<kType>& tile, const Seat& seat) const {
    using M = Magnitudes<Tile<kType>>;
    OfMagnitudes(M(tile, reach_, M::BoundsOf(tile)), seat);
  }

  template <typename M>
  BLASD_DEVICE void OfMagnitudes(const M& magnitudes, const Seat& seat) const {
    if (Asked(kCensusBits)) Classify(magnitudes, seat);
    if (Asked(kPeakBits)) AddToEither(Op::kIamax, Op::kAmax, magnitudes.FindExtreme(Op::kIamax));
    if (Asked(BitsOf(Op::kNrm2))) Add(Op::kNrm2, magnitudes.SumOfSquares());
    if (!Asked(BitsOf(Op::kAsum) | kTroughBits)) return;
    if (Asked(BitsOf(Op::kAsum))) Add(Op::kAsum, magnitudes.Sum());
    if (Asked(kTroughBits)) AddToEither(Op::kIamin, Op::kAmin, magnitudes.FindExtreme(Op::kIamin));
  }

  BLASD_DEVICE void OfProducts(const Tile<kType>& x, const Tile<kType>& y) const {
    if (!Asked(BitsOf(Op::kDot, Op::kDotc))) return;
    const Sum re_re = SumProducts(x, 0, y, 0);
    if constexpr (IsComplex(kType)) {
      const Sum re_im = SumProducts(x, 0, y, 1);
      const Sum im_re = SumProducts(x, 1, y, 0);
      const Sum im_im = SumProducts(x, 1, y, 1);
      const auto add = [&](Op op, const ComplexSum<Real>& of_imaginary_x) {
        ComplexSum<Real> sum = {re_re, re_im};
        sum.Merge(of_imaginary_x);
        if (Asked(BitsOf(op))) Add(op, sum);
      };
      add(Op::kDot, {im_im.Negated(), im_re});
      add(Op::kDotc, {im_im, im_re.Negated()});
    } else {
      AddToEither(Op::kDot, Op::kDotc, re_re);
    }
  }

  // For a pass with no second tile, where a dot product is with the query.
  BLASD_DEVICE void OfTileAndQuery(const Tile<kType>& tile, const Seat& seat) {
    if constexpr (CanBeQuery(kType)) {
      if (Asked(BitsOf(Op::kDot, Op::kDotc))) {
        const auto sums = Query<kType>(block_).Times(tile, reach_);
        AddToEither(Op::kDot, Op::kDotc, sums.products);
        if (Asked(BitsOf(Op::kNrm2))) Add(Op::kNrm2, Squares<Real>{sums.squares});
        asked_ &= ~BitsOf(Op::kNrm2);
      }
    }
    Of(tile, seat);
  }

 private:
  using Real = typename Element<kType>::Real;
  using Sum = SumOf<Real>;

  static constexpr uint32_t kPeakBits = BitsOf(Op::kIamax, Op::kAmax);
  static constexpr uint32_t kTroughBits = BitsOf(Op::kIamin, Op::kAmin);
  static constexpr uint32_t kCountBits = BitsOf(Op::kCountNan, Op::kCountInf, Op::kCountZero,
                                                Op::kCountSubnormal, Op::kFirstNonfinite);
  static constexpr uint32_t kCensusBits = kCheckBit | kCountBits;

  BLASD_DEVICE bool Asked(uint32_t bits) const { return (asked_ & bits) != 0; }

  template <typename Partial>
  BLASD_DEVICE void Add(Op op, const Partial& partial) const {
    totals_.Add(op, partial, block_.words(step_.header.words[ReductionIndex(op)]));
  }

  template <typename Partial>
  BLASD_DEVICE void AddToEither(Op a, Op b, const Partial& partial) const {
    if (Asked(BitsOf(a))) Add(a, partial);
    if (Asked(BitsOf(b))) Add(b, partial);
  }

  template <typename M>
  BLASD_DEVICE void Classify(const M& magnitudes, const Seat& seat) const {
    Census census;
    if (!magnitudes.AllNormal()) {
      census = magnitudes.TakeCensus();
      const auto locate = [&] {
        const Segment& segment = block_.segment();
        return segment.first_element + seat.item * segment.n +
               reach_.Position(census.first_nonfinite);
      };
      if (Asked(kCheckBit)) block_.Count(step_, census, locate);
    }
    if (!Asked(kCountBits)) return;
    BLASD_UNROLL
    for (int i = ReductionIndex(Op::kCountNan); i <= ReductionIndex(Op::kCountSubnormal); ++i) {
      const Op op = ReductionAt(i);
      if (Asked(BitsOf(op))) Add(op, Sum{static_cast<double>(CountOf(op, census))});
    }
    if (!Asked(BitsOf(Op::kFirstNonfinite))) return;
    Extreme<Real> first;
    if (census.nonfinite()) first = {1, reach_.Position(census.first_nonfinite)};
    Add(Op::kFirstNonfinite, first);
  }

  const Block& block_;
  BoundStep& step_;
  uint32_t asked_;
  const Reach<kType>& reach_;
  Totals totals_;
};

}  // namespace blasd::kernels
