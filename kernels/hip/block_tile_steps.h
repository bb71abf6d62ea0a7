// Runs the steps that work on the elements of a block tile.
#pragma once

#include <cstdint>
#include <type_traits>

#include "kernels/dispatch.h"
#include "kernels/geometry.h"
#include "kernels/hip/accumulate.h"
#include "kernels/hip/block.h"
#include "kernels/hip/block_tile.h"
#include "kernels/hip/device.h"
#include "kernels/hip/item_steps.h"
#include "kernels/hip/rotate_tiles.h"
#include "kernels/hip/share_reductions.h"
#include "kernels/hip/totals.h"
#include "kernels/write.h"

namespace blasd::kernels {

// The step that only checks a whole query, if there is one. A piece's first unit does that for all
// its items.
BLASD_DEVICE const BoundStep* CheckOfQuery(const BlockState& state) {
  const BoundStep& step = state.steps[1];
  const bool is_one = state.has_query && state.params.tile_steps > 1 && step.header.operand == 1 &&
                      step.header.reductions == kCheckBit;
  return is_one ? &step : nullptr;
}

// Every thread of the block must make the same call.
template <DType kType>
class BlockTileSteps {
 public:
  BLASD_DEVICE BlockTileSteps(const Block& block, BoundStep& step, const TileExtent& extent)
      : block_(block),
        step_(step),
        extent_(extent),
        words_(block.state().block_tile_words),
        group_(block.piece().lane_shift, 0),
        tile_(block, step.header.operand, extent) {}

  // With `finishes`, it leaves values in the words, and the kFinish steps have nothing to do.
  // `normalizes` is as in LaunchParams, for the first step. Gives the number of steps that it ran.
  BLASD_DEVICE int Accumulate(bool first_tile, bool finishes, bool normalizes) const {
    constexpr ReductionSet kNormAndPeak = kNorm | BitOf(Op::kIamax);
    const ReductionSet asked = step_.header.reductions;
    const ReductionSet unary = asked & ~(kOfProducts | kCheckBit);
    const bool tiny = (finishes || normalizes) && HasTinyItems();
    const bool compiled_again = tiny && (unary == kNorm || unary == kNormAndPeak);
    if ((asked & kCheckBit) != 0 && (unary == 0 || compiled_again)) Check();
    const Sharing sharing = {group_, first_tile, finishes};
    const bool multiplies_again = tiny && (asked & kOfProducts) == BitOf(Op::kDot);
    if (!compiled_again && unary != 0) Reduce(asked, sharing);
    if (!multiplies_again && (asked & kOfProducts) != 0) Multiply(asked, sharing);
    if (!tiny) return 1;
    if (normalizes) {
      __syncthreads();
      Normalize();
      return kNormalizingSteps;
    }
    WithOneLaneEach([&](const Sharing& alone) BLASD_INLINED {
      if (unary == kNorm) Reduce(kNorm, alone);
      if (unary == kNormAndPeak) Reduce(kNormAndPeak, alone);
      if (multiplies_again) Multiply(BitOf(Op::kDot), alone);
    });
    return 1;
  }

  BLASD_DEVICE void Write() const {
    const StepHeader header = step_.header;
    if (ChangesBoth(header.op)) return header.second_half ? void() : WriteBoth();
    const BlockTile<kType> sources = header.op == Op::kScal ? tile_ : Other();
    const bool as_one = step_.refs[0].kind <= Ref::Kind::kScalar && IsDenseAs(sources);
    ForEachShare(sources, as_one, [&](const Share& x, const Share& y, int index) {
      if (header.op == Op::kCopy) return y.CopyFrom(x);
      Apply(header, block_.ForItem(words_, index).ReadFirst(step_, extent_.ItemAt(index)), x, y);
    });
  }

 private:
  using E = Element<kType>;
  using Share = ItemShare<kType>;

  static constexpr ReductionSet kNorm = BitOf(Op::kNrm2);

  // How the lanes share out the items. The fields are as in GroupTotals and ItemShare.
  struct Sharing {
    LaneGroup group;
    bool first_tile;
    bool finishes;
    bool at_once = false;
  };

  static BLASD_DEVICE Sharing OneLaneEach(bool at_once) {
    return {LaneGroup(0, 0), true, true, at_once};
  }

  // Calls `use(sharing)`, which is compiled once for each of the two that it may be.
  template <typename Use>
  BLASD_DEVICE void WithOneLaneEach(Use use) const {
    extent_.length <= kFewElements<kType> ? use(OneLaneEach(true)) : use(OneLaneEach(false));
  }

  static BLASD_DEVICE Share ShareOf(const BlockTile<kType>& tile, int index, const Sharing& sharing,
                                    bool in_packets) {
    Share share = tile.ShareOf(index, sharing.group, in_packets && !sharing.at_once);
    share.at_once = sharing.at_once;
    return share;
  }

  BLASD_DEVICE BlockTile<kType> Other() const {
    return {block_, 1 - step_.header.operand, extent_};
  }

  // For such an item, asking what to do takes longer than doing it. So the commonest steps are
  // compiled again, with the answers as constants.
  BLASD_DEVICE bool HasTinyItems() const {
    return group_.lanes() == 1 &&
           (tile_.IsDense() || extent_.length * E::kBytes <= 4 * kPacketBytes);
  }

  // Runs all the steps that LaunchParams::normalizes tells of on one item, and then on the next.
  BLASD_DEVICE void Normalize() const {
    constexpr bool kExtended = IsWide(kType);
    const BoundStep* steps = &step_;
    const StepHeader of_norm = {.word = steps[1].header.word, .two_words = kExtended};
    const StepHeader of_factor = {.word = steps[2].header.word, .two_words = kExtended};
    const double numerator = steps[2].refs[0].scalar.re;
    const double otherwise = steps[2].refs[2].scalar.re;
    const bool in_packets = tile_.GoesInPackets(tile_, 1);
    WithOneLaneEach([&](const Sharing& alone) BLASD_INLINED {
      ForEachRound(alone.group, [&](int index) BLASD_INLINED {
        const Share share = ShareOf(tile_, index, alone, in_packets);
        const Number norm = ShareMagnitudes(share, kNorm).SumOfSquares().Result(Op::kNrm2);
        Number factor = {ComputeReal<Op::kDivideOr>(numerator, norm.re, otherwise), 0};
        if (kExtended && (norm.im != 0 || !IsNormal(factor.re))) {
          factor = DivideOrExtended(numerator, norm, otherwise);
        }
        Apply({.op = Op::kScal, .extended = kExtended}, factor, share, share);
        SetResult(block_.ForItem(words_, index), of_norm, norm);
        SetResult(block_.ForItem(words_, index), of_factor, factor);
      });
    });
  }

  // Then a write that has the same factors for all items need not tell them apart.
  BLASD_DEVICE bool IsDenseAs(const BlockTile<kType>& other) const {
    return tile_.IsDense() && other.IsDense() && tile_.HasColumns() == other.HasColumns();
  }

  // The step is the first of two.
  BLASD_DEVICE void WriteBoth() const {
    const BoundStep* steps = &step_;
    const BlockTile<kType> other = Other();
    const auto is_same_for_all = [](const BoundStep& step) {
      return step.refs[0].kind <= Ref::Kind::kScalar && step.refs[1].kind <= Ref::Kind::kScalar;
    };
    const bool as_one = is_same_for_all(steps[0]) && is_same_for_all(steps[1]) && IsDenseAs(other);
    ForEachShare(other, as_one, [&](const Share& y, const Share& x, int index) {
      if (step_.header.op == Op::kSwap) return x.SwapWith(y);
      const auto rotation = ReadRotation<typename E::Real>(block_.ForItem(words_, index), steps,
                                                           extent_.ItemAt(index));
      const auto rotate = [&](auto complex) {
        x.template ForEachRunWith<Stores::kBoth>(y, [&](int /*position*/, auto& a, auto& b) {
          Rotate<decltype(complex)::value>(rotation, a, b);
        });
      };
      if constexpr (E::kComplex) {
        if (step_.header.complex_inputs) return rotate(std::true_type());
      }
      rotate(std::false_type());
    });
  }

  // Calls `use(index)` in each round. Where lanes merge, every thread makes each call, and so the
  // index may be past the last item.
  template <typename Use>
  BLASD_DEVICE void ForEachRound(const LaneGroup& group, Use use) const {
    const int groups = kBlockTileThreads >> group.lane_shift();
    const int end = group.lanes() == 1 ? extent_.items : extent_.items + group.index();
    BLASD_DO_NOT_UNROLL
    for (int index = group.index(); index < end; index += groups) use(index);
  }

  // Calls `use(other's share, share, index)` for each of the group's items, or with `as_one` for
  // the whole tile.
  template <typename Use>
  BLASD_DEVICE void ForEachShare(const BlockTile<kType>& other, bool as_one, Use use) const {
    const bool in_packets =
        as_one ? tile_.AllGoesInPackets(other) : tile_.GoesInPackets(other, group_.lanes());
    int index = as_one ? 0 : group_.index();
    const auto share_of = [&](const BlockTile<kType>& tile) {
      return as_one ? tile.ShareOfAll(in_packets) : tile.ShareOf(index, group_, in_packets);
    };
    Share theirs = share_of(other);
    Share mine = share_of(tile_);
    const int end = as_one ? 1 : extent_.items;
    const int groups = kBlockTileThreads >> group_.lane_shift();
    BLASD_DO_NOT_UNROLL
    for (; index < end; index += groups) {
      use(theirs, mine, index);
      other.Skip(groups, theirs);
      tile_.Skip(groups, mine);
    }
  }

  // Calls `use(accumulation, share, index)` in each round.
  template <typename Use>
  BLASD_DEVICE void ForEachAccumulation(ReductionSet asked, const Sharing& sharing, bool in_packets,
                                        Use use) const {
    const int wave = sharing.group.lane() / kWaveLanes;
    const int first_set = wave * block_.piece().items_per_unit();
    ForEachRound(sharing.group, [&](int index) BLASD_INLINED {
      const Share share = ShareOf(tile_, index, sharing, in_packets);
      const Block block = block_.ForItem(words_, first_set + index);
      const bool keeps =
          sharing.group.lanes() == 1 || (share.lane == wave * kWaveLanes && index < extent_.items);
      const GroupTotals totals = {sharing.group, keeps, sharing.first_tile, sharing.finishes,
                                  share.begin};
      use(Accumulation(block, step_, asked, share, totals), share, index);
    });
  }

  BLASD_DEVICE void Reduce(ReductionSet asked, const Sharing& sharing) const {
    ForEachAccumulation(asked, sharing, tile_.GoesInPackets(tile_, sharing.group.lanes()),
                        [&](const auto& accumulation, const Share& share, int index) BLASD_INLINED {
                          accumulation.Of(share, ShareMagnitudes(share, asked),
                                          extent_.ItemAt(index));
                        });
  }

  // Either operand may go in packets alone, as with unaligned rows or columns and one query.
  BLASD_DEVICE void Multiply(ReductionSet asked, const Sharing& sharing) const {
    const BlockTile<kType> other = Other();
    const int lanes = sharing.group.lanes();
    const bool mine = other.HasContiguousItems() && tile_.GoesInPackets(tile_, lanes);
    const bool theirs =
        mine ? tile_.GoesInPackets(other, lanes) : lanes == 1 && other.GoesInPackets(other, 1);
    ForEachAccumulation(asked, sharing, mine,
                        [&](const auto& accumulation, const Share& share, int index) BLASD_INLINED {
                          accumulation.OfProducts(ShareOf(other, index, sharing, theirs), share);
                        });
  }

  // A check alone need not tell the items apart either.
  BLASD_DEVICE void Check() const {
    const bool as_one = tile_.Repeats() || tile_.IsDense();
    ForEachShare(tile_, as_one, [&](const Share& /*other*/, const Share& share, int index) {
      const ShareMagnitudes magnitudes(share, kCheckBit);
      if (magnitudes.AllNormal()) return;
      const ClassCounts classes = magnitudes.CountClasses();
      if (&step_ == CheckOfQuery(block_.state())) return block_.CountRepeated(step_, classes);
      block_.Count(step_, classes.Times(tile_.Repeats() ? extent_.items : 1), [&] {
        const TiledPiece& piece = block_.piece();
        const int64_t start = piece.first_element + extent_.ItemAt(index).item * piece.n;
        return start + (as_one && tile_.HasColumns() ? FirstNonfiniteOfColumns(share)
                                                     : share.Position(classes.first_nonfinite));
      });
    });
  }

  // For a share of all of a tile's columns, which has them row by row. It counts column by column.
  BLASD_DEVICE int64_t FirstNonfiniteOfColumns(const Share& share) const {
    int64_t first = INT64_MAX;
    share.ForEachSingle([&](int position, const auto& element) {
      if (IsFinite(element.Get(0).re) && IsFinite(element.Get(0).im)) return;
      first = Least(first, position % extent_.items * block_.piece().n +
                               share.Position(position / extent_.items));
    });
    return first;
  }

  static BLASD_DEVICE void Apply(const StepHeader& step, Number alpha, const Share& x,
                                 const Share& y) {
    if (ChangesNothing(step.op, alpha)) return;
    ForEachFactor<E>(alpha, step.extended, [&](Number each) {
      if constexpr (!E::kComplex) each.im = 0;
      VisitAlpha<E>(each, step.complex_inputs, [&](auto factor, bool /*in_f64*/) {
        if (step.op == Op::kScal) {
          y.SetEach(y, [&](auto old, auto) { return Times(factor, old); });
        } else {
          y.SetEach(x, [&](auto old, auto added) { return TimesPlus(factor, added, old); });
        }
      });
    });
  }

  const Block& block_;
  BoundStep& step_;
  const TileExtent& extent_;
  WordLayout words_;
  LaneGroup group_;
  BlockTile<kType> tile_;  // Of the step's operand.
};

}  // namespace blasd::kernels
