// What a kAccumulate step finds in a tile: its classes, and its share of each item's reductions.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "kernels/cpu/binned.h"
#include "kernels/cpu/item_group.h"
#include "kernels/cpu/item_loops.h"
#include "kernels/cpu/maps.h"
#include "kernels/cpu/reductions.h"
#include "kernels/cpu/tile.h"
#include "kernels/state.h"

namespace blasd::kernels::cpu {

// The smallest and largest magnitudes of a tile say which classes it can hold, and on most data
// that is all that a check costs. The tile must not be empty.
template <DType kType>
class TileReducer {
 public:
  // `room` is for the states of one reduction, and holds nothing between calls.
  TileReducer(const Tile<kType>& tile, WordRow* room, bool reproducible)
      : tile_(tile), room_(room), reproducible_(reproducible) {}

  // The first item's stretch starts at element `first_index` of the batch, and items have `n`.
  void CountClasses(int64_t first_index, int64_t n, CheckCounts& check) {
    if (MayHold({0, E::kMinNormal - 1})) {
      const auto [zero, subnormal] = loops_.count(tile_.parts().Joined(), kZeros, kSubnormals);
      Count({.zero = zero, .subnormal = subnormal}, 0, check);
    }
    if (!MayHold(kNonfinite)) return;
    const auto [nan, inf] = loops_.count(tile_.parts().Joined(), kNans, kInfs);
    Search(Op::kFirstNonfinite, 0, room_);
    const ItemStates<Extreme<Real>> firsts(room_);
    int item = 0;
    while (firsts.Get(item).rank == 0) ++item;
    Count({.nan = nan, .inf = inf}, first_index + item * n + firsts.Get(item).position, check);
  }

  // Adds the tile to each item's state of `op`, or starts the states with it if it is the `first`.
  // Its stretches start at `position`. Only a dot product looks at `other`.
  void Reduce(Op op, TileReducer& other, int64_t position, bool first, WordRow* states) {
    if (!first && !CanWin(op, states)) return;
    if (!ReduceAlone(op, other, position, first ? states : room_)) {
      if (first) item_loops_.clear({kType, op, reproducible_}, states, tile_.items());
    } else if (!first) {
      item_loops_.merge({kType, op, reproducible_}, room_, states, tile_.items());
    }
  }

 private:
  using E = Element<kType>;
  using Bits = typename E::Bits;
  using Real = typename E::Real;

  static constexpr Class<Bits> kNans = {E::kInfinity + 1, E::kMagnitude};
  static constexpr Class<Bits> kInfs = {E::kInfinity, E::kInfinity};
  static constexpr Class<Bits> kNonfinite = {E::kInfinity, E::kMagnitude};
  static constexpr Class<Bits> kZeros = {0, 0};
  static constexpr Class<Bits> kSubnormals = {1, E::kMinNormal - 1, /*either_part=*/true};

  // Gives each item the state of this tile alone. False, with nothing done, if all are empty.
  bool ReduceAlone(Op op, TileReducer& other, int64_t position, WordRow* states) {
    switch (InfoOf(op).accumulator) {
      case Accumulator::kSquares:
        SumSquares(states);
        return true;
      case Accumulator::kMagnitudes:
        Sum(Term::kMagnitude, {items()}, states);
        return true;
      case Accumulator::kElements:
        Sum(Term::kElement, {items()}, states);
        return true;
      case Accumulator::kProducts:
      case Accumulator::kConjugateProducts:
        SumProducts(other, /*imaginary_sign=*/op == Op::kDotc ? -1 : 1, states);
        return true;
      case Accumulator::kNans:
        return CountEach(kNans, states);
      case Accumulator::kInfs:
        return CountEach(kInfs, states);
      case Accumulator::kZeros:
        return CountEach(kZeros, states);
      case Accumulator::kSubnormals:
        return CountEach(kSubnormals, states);
      case Accumulator::kFirstNonfinite:
        if (!MayHold(kNonfinite)) return false;
        [[fallthrough]];
      case Accumulator::kLargestMagnitude:
      case Accumulator::kSmallestMagnitude:
      case Accumulator::kLargestValue:
      case Accumulator::kSmallestValue:
        Search(op, position, states);
        return true;
      case Accumulator::kNone:
        break;
    }
    return false;
  }

  // Forgets what it knew of a tile that has changed since.
  void Refresh() {
    if (std::exchange(version_, tile_.version()) == tile_.version()) return;
    bounds_.reset();
    least_nonzero_.reset();
    items_.reset();
  }

  const Items<Bits>& items() {
    Refresh();
    if (items_) return *items_;
    const Matrix<Bits>& parts = tile_.parts();
    if (tile_.columns()) return items_.emplace(Items<Bits>{parts.Padded(), true});
    if (parts.width * sizeof(Bits) >= kMinReducedLineBytes)
      return items_.emplace(Items<Bits>{parts});
    Bits* room = Room(transposed_, parts.width * (parts.lines + kMinLineBytes / sizeof(Bits)));
    return items_.emplace(Items<Bits>{maps_.transpose(parts, room), true});
  }

  Bounds<Bits> bounds() {
    Refresh();
    if (!bounds_) bounds_ = loops_.find_bounds(tile_.parts().Joined().Padded());
    return *bounds_;
  }

  // Those of a tile of zeros are both zero.
  Bounds<Bits> nonzero_bounds() {
    const Bounds<Bits> all = bounds();
    if (all.smallest > 0 || all.largest == 0) return all;
    if (!least_nonzero_)
      least_nonzero_ = loops_.find_least_nonzero(tile_.parts().Joined().Padded());
    return {*least_nonzero_, all.largest};
  }

  bool MayHold(Class<Bits> wanted) {
    return bounds().largest >= wanted.low && bounds().smallest <= wanted.high;
  }

  // A sum finds the bounds on its way, unless it is a reproducible one.
  void Sum(Term term, const SumRequest<Bits>& request, WordRow* states) {
    if (reproducible_) return SumInBins(term, *this, request, states);
    bounds_ = loops_.sum[static_cast<int>(term)](request, states)[0];
  }

  void SumProducts(TileReducer& x, double imaginary_sign, WordRow* states) {
    const SumRequest<Bits> request = {x.items(), items().parts, imaginary_sign};
    if (reproducible_) return SumInBins(Term::kProduct, x, request, states);
    const auto both = loops_.sum[static_cast<int>(Term::kProduct)](request, states);
    x.bounds_ = both[0];
    bounds_ = both[1];
  }

  void SumInBins(Term term, TileReducer& x, const SumRequest<Bits>& request, WordRow* states) {
    std::array<Bounds<Bits>, 2> nonzero = {};
    if constexpr (kCanFitTwoBins<Bits>) nonzero = {x.nonzero_bounds(), nonzero_bounds()};
    BinnedSums<Bits>::Get(kType).sum[static_cast<int>(term)](request, nonzero, states);
  }

  void SumSquares(WordRow* states) {
    if (reproducible_) return SumInBins(Term::kSquare, *this, {items()}, states);
    if constexpr (IsWide(kType)) {
      const Items<Bits>& x = items();
      const int padded = x.columns ? x.parts.width / E::kParts : x.parts.lines;
      double* scales = states[kWordsOf<CompensatedSum>].data();
      item_loops_.fill(1, scales, padded);
      Sum(Term::kSquare, {.x = x, .scales = scales}, states);
      if (item_loops_.choose_scales(states[0].data(), scales, padded) && bounds().largest != 0) {
        Sum(Term::kSquare, {.x = x, .scales = scales}, states);
      }
    } else {
      Sum(Term::kSquare, {items()}, states);
    }
  }

  bool CountEach(Class<Bits> wanted, WordRow* states) {
    if (!MayHold(wanted)) return false;
    loops_.count_each(items(), wanted, states[0].data());
    return true;
  }

  // Whether an element's rank in the search `op` follows from its magnitude's bits.
  bool RanksByBits(Op op) {
    constexpr ReductionSet kByMagnitude =
        kReductionsWith<Accumulator::kLargestMagnitude, Accumulator::kSmallestMagnitude>;
    // The parts of a complex element must not be in the highest binade, or their sum may overflow.
    constexpr Bits kLimit = E::kComplex ? E::kInfinity - E::kMinNormal - 1 : E::kInfinity;
    return IsIn(op, kByMagnitude) && bounds().largest <= kLimit;
  }

  // Most tiles of a long item need no search, since their bounds do not beat what was found before.
  bool CanWin(Op op, WordRow* states) {
    if (E::kComplex || tile_.items() > 1 || !RanksByBits(op)) return true;
    using Ranks = Extreme<Real>;
    const Bits best = SeeksSmallest(op) ? bounds().smallest : bounds().largest;
    return Ranks::RankOfKey(SeeksSmallest(op), Ranks::KeyOf(E::Widen(best))) >
           ItemStates<Ranks>(states).Get(0).rank;
  }

  void Search(Op op, int64_t position, WordRow* states) {
    if (RanksByBits(op)) return loops_.search_magnitudes(items(), op, position, states);
    const Items<Bits>& x = items();
    loops_.search_ranks(x, op, position, Room(ranks_, x.parts.lines * x.parts.width / E::kParts),
                        states);
  }

  const Reductions<Bits>& loops_ = Reductions<Bits>::Get(kType);
  const Maps<Bits, Real>& maps_ = Maps<Bits, Real>::Get(kType);
  const ItemLoops& item_loops_ = ItemLoops::Get();
  const Tile<kType>& tile_;
  WordRow* room_;
  bool reproducible_;

  // What is known of this version of the tile.
  int64_t version_ = -1;
  std::optional<Bounds<Bits>> bounds_;
  std::optional<Bits> least_nonzero_;
  std::optional<Items<Bits>> items_;

  std::vector<Bits> transposed_;
  std::vector<typename Extreme<Real>::Key> ranks_;
};

}  // namespace blasd::kernels::cpu
