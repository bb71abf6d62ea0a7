// Runs a kAccumulate step on a lane's tile. The work that its reductions share is done once.
#pragma once

#include <cstdint>

#include "kernels/dispatch.h"
#include "kernels/geometry.h"
#include "kernels/hip/binned_tile.h"
#include "kernels/hip/block.h"
#include "kernels/hip/device.h"
#include "kernels/hip/extreme_value.h"
#include "kernels/hip/magnitudes.h"
#include "kernels/hip/query.h"
#include "kernels/hip/share_reductions.h"
#include "kernels/hip/sums.h"
#include "kernels/hip/tile.h"
#include "kernels/hip/totals.h"
#include "kernels/state.h"

namespace blasd::kernels {

inline constexpr ReductionSet kOfProducts =
    kReductionsWith<Accumulator::kProducts, Accumulator::kConjugateProducts>;

// `Range` is a TileRange or an ItemShare, and `Totals` is one of totals.h.
template <DType kType, template <DType> typename Range, typename Totals>
class Accumulation {
 public:
  // `asked` is the step's reductions.
  BLASD_DEVICE Accumulation(const Block& block, BoundStep& step, ReductionSet asked,
                            const Range<kType>& range, Totals totals)
      : block_(block), step_(step), asked_(asked), range_(range), totals_(totals) {}

  // For a Tile and its Magnitudes, or an ItemShare and its ShareMagnitudes.
  template <typename T, typename M>
  BLASD_DEVICE void Of(const T& tile, const M& magnitudes, const ThreadItem& mine) const {
    AddCommon(magnitudes, mine);
    if constexpr (kReproducible) AddInBinsIfAsked<A::kSquares, Term::kSquare>(tile, magnitudes);
    if (!AsksForRare()) return;
    if constexpr (!kReproducible) {
      AddIfAsked<A::kMagnitudes>([&] { return magnitudes.Sum(); });
      AddIfAsked<A::kElements>([&] { return SumElements(tile); });
    }
    AddIfAsked<A::kSmallestMagnitude>([&] { return magnitudes.FindExtreme(/*smallest=*/true); });
    if constexpr (!Element<kType>::kComplex) {
      AddIfAsked<A::kLargestValue>([&] { return FindExtremeValue<false>(tile, range_); });
      AddIfAsked<A::kSmallestValue>([&] { return FindExtremeValue<true>(tile, range_); });
    }
    // The largest state comes last, when it can have the tile's registers.
    if constexpr (kReproducible) {
      AddInBinsIfAsked<A::kMagnitudes, Term::kMagnitude>(tile, magnitudes);
      AddInBinsIfAsked<A::kElements, Term::kElement>(tile, magnitudes);
    }
  }

  // Whether the step has a reduction that AddCommon does not cover.
  BLASD_DEVICE bool AsksForRare() const { return Asked(kRare); }

  template <typename M>
  BLASD_DEVICE void AddCommon(const M& magnitudes, const ThreadItem& mine) const {
    if (Asked(kCheckBit | kOfClasses)) Classify(magnitudes, mine);
    AddIfAsked<A::kLargestMagnitude>([&] { return magnitudes.FindExtreme(/*smallest=*/false); });
    if constexpr (!kReproducible)
      AddIfAsked<A::kSquares>([&] { return magnitudes.SumOfSquares(); });
  }

  template <typename T>
  BLASD_DEVICE void OfProducts(const T& x, const T& y) const {
    if (!Asked(kOfProducts)) return;
    if constexpr (Element<kType>::kComplex) {
      AddIfAsked<A::kProducts>([&] { return Products(Op::kDot, x, y); });
      AddIfAsked<A::kConjugateProducts>([&] { return Products(Op::kDotc, x, y); });
    } else {
      const Op either = Asked(BitOf(Op::kDot)) ? Op::kDot : Op::kDotc;
      AddToEach<kOfProducts>(totals_.OfItem(Products(either, x, y)));
    }
  }

  // For a pass with no second tile, where a dot product is with the query.
  BLASD_DEVICE void OfTileAndQuery(const Tile<kType>& tile, uint32_t lower_bound,
                                   const ThreadItem& mine) {
    if constexpr (kCanBeQuery<kType> && !kReproducible) {
      if (Asked(kOfProducts)) {
        const auto sums = Query<kType>(block_).Times(tile, range_);
        AddToEach<kOfProducts>(sums.products);
        AddToEach<kReductionsWith<A::kSquares>>(Squares<Real>{sums.squares});
        asked_ &= ~kReductionsWith<A::kSquares>;
      }
    }
    Of(tile, Magnitudes(tile, range_, lower_bound), mine);
  }

 private:
  using A = Accumulator;
  using Real = typename Element<kType>::Real;

  static constexpr int64_t kNowhere = Extreme<Real>::kNowhere;
  static constexpr bool kReproducible = Totals::kReproducible;
  static constexpr ReductionSet kCommon = kReductionsWith<A::kLargestMagnitude, A::kSquares>;
  static constexpr ReductionSet kRare =
      kReductionsWith<A::kMagnitudes, A::kSmallestMagnitude, A::kElements, A::kLargestValue,
                      A::kSmallestValue>;
  static constexpr ReductionSet kOfClasses =
      kReductionsWith<A::kNans, A::kInfs, A::kZeros, A::kSubnormals, A::kFirstNonfinite>;

  static_assert((kCommon | kRare | kOfClasses | kOfProducts) == kAllReductions,
                "Each accumulator needs its code in this class.");

  BLASD_DEVICE bool Asked(ReductionSet set) const { return (asked_ & set) != 0; }

  BLASD_DEVICE uint64_t* WordsOf(Op op) const {
    return block_.words(step_.header.words[static_cast<int>(op)]);
  }

  template <ReductionSet kSet, typename State>
  BLASD_DEVICE void AddToEach(const State& state) const {
    if constexpr (kSet != 0) {
      constexpr Op kOp = kFirstOf<kSet>;
      if (Asked(BitOf(kOp))) {
        totals_.Add(kOp, state, WordsOf(kOp));
      }
      AddToEach<kSet&(kSet - 1)>(state);
    }
  }

  // `find` gives the tile's state.
  template <Accumulator kAccumulator, typename Find>
  BLASD_DEVICE void AddIfAsked(Find find) const {
    constexpr ReductionSet kSet = kReductionsWith<kAccumulator>;
    if (Asked(kSet)) AddToEach<kSet>(totals_.OfItem(find()));
  }

  template <Accumulator kAccumulator, Term kTerm, typename T>
  BLASD_DEVICE void AddInBinsIfAsked(const T& tile, const Magnitudes<T>& magnitudes) const {
    AddIfAsked<kAccumulator>([&] {
      return SumInBins<kTerm>(kFirstOf<kReductionsWith<kAccumulator>>, tile, tile, magnitudes, 1);
    });
  }

  template <Term kTerm, typename T>
  BLASD_DEVICE auto SumInBins(Op op, const T& x, const T& y, const Magnitudes<T>& of_x,
                              Real sign) const {
    return BinnedTile<kTerm, kType>::Sum(x, y, Opaque(range_.end()), of_x,
                                         totals_.first_tile ? nullptr : WordsOf(op), sign);
  }

  template <typename T>
  BLASD_DEVICE auto Products(Op op, const T& x, const T& y) const {
    const Real sign = Element<kType>::kComplex && op == Op::kDotc ? -1 : 1;
    if constexpr (kReproducible) {
      return SumInBins<Term::kProduct>(op, x, y, Magnitudes(x, range_, /*lower_bound=*/0), sign);
    } else {
      return SumProducts(x, y, sign);
    }
  }

  template <typename M>
  BLASD_DEVICE void Classify(const M& magnitudes, const ThreadItem& mine) const {
    ClassCounts classes;
    if (!magnitudes.AllNormal()) {
      classes = magnitudes.CountClasses();
      const auto locate = [&] {
        const TiledPiece& piece = block_.piece();
        return piece.first_element + mine.item * piece.n + range_.Position(classes.first_nonfinite);
      };
      if (Asked(kCheckBit)) block_.Count(step_, classes, locate);
    }
    if (!Asked(kOfClasses) || !totals_.Needs(classes)) return;
    const auto [counts, first] = totals_.OfItem(ItemClasses{
        classes, classes.nonfinite() ? range_.Position(classes.first_nonfinite) : kNowhere});
    AddToEach<kReductionsWith<A::kNans>>(PlainSum{static_cast<double>(counts.nan)});
    AddToEach<kReductionsWith<A::kInfs>>(PlainSum{static_cast<double>(counts.inf)});
    AddToEach<kReductionsWith<A::kZeros>>(PlainSum{static_cast<double>(counts.zero)});
    AddToEach<kReductionsWith<A::kSubnormals>>(PlainSum{static_cast<double>(counts.subnormal)});
    AddToEach<kReductionsWith<A::kFirstNonfinite>>(
        Extreme<Real>{counts.nonfinite() ? kNonfiniteRank : 0, first});
  }

  const Block& block_;
  BoundStep& step_;
  ReductionSet asked_;
  const Range<kType>& range_;
  Totals totals_;
};

}  // namespace blasd::kernels
