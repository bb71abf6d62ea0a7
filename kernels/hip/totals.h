// The ways in which what a lane has found in a tile reaches the words.
//
// Each has OfItem, which gives all that the lane's words are to get, and Add, which gives that to
// one reduction. Every thread of the block must make each call of OfItem.
#pragma once

#include <cstdint>

#include "kernels/binned_sum.h"
#include "kernels/geometry.h"
#include "kernels/hip/device.h"
#include "kernels/hip/lane_group.h"
#include "kernels/state.h"

namespace blasd::kernels {

// What the counts and first_nonfinite find. They go through the lanes together.
struct ItemClasses {
  ClassCounts counts;
  int64_t first_nonfinite;  // In the item, or Extreme's kNowhere.
};

// Each lane keeps its own state from tile to tile.
template <bool kReproducibleSums>
struct LaneTotals {
  static constexpr bool kReproducible = kReproducibleSums;

  bool first_tile;

  // Whether the words would change.
  BLASD_DEVICE bool Needs(const ClassCounts& counts) const { return first_tile || counts.any(); }

  template <typename State>
  BLASD_DEVICE State OfItem(const State& state) const {
    return state;
  }

  template <typename State>
  BLASD_DEVICE void Add(Op /*op*/, State state, uint64_t* words) const {
    if (!first_tile) state.Merge(ReadWords<State>(words, kBlockThreads));
    WriteWords(state, words, kBlockThreads);
  }

  // One part at a time, since both would not fit in the registers that a tile leaves.
  BLASD_DEVICE void Add(Op op, const ComplexBinnedSum& state, uint64_t* words) const {
    Add(op, state.re, words);
    Add(op, state.im, words + int64_t{kWordsOf<BinnedSum>} * kBlockThreads);
  }

  // A lane's tiles come in order, so a later one has to rank higher.
  template <typename Real>
  BLASD_DEVICE void Add(Op /*op*/, const Extreme<Real>& extreme, uint64_t* words) const {
    if (first_tile || extreme.rank > words[0]) WriteWords(extreme, words, kBlockThreads);
  }
};

// A group's lanes in one wave merge their states at once, and one lane keeps the total. With
// `finishes`, the tile is all of the item, and the word gets what a kFinish step would leave.
// Otherwise a state's words are side by side.
struct GroupTotals {
  static constexpr bool kReproducible = false;

  LaneGroup group;
  bool keeps;
  bool first_tile = true;
  bool finishes = true;
  int64_t begin = 0;  // The position at which the tile starts.

  // Another lane of the group may have found something.
  static BLASD_DEVICE bool Needs(const ClassCounts& /*counts*/) { return true; }

  template <typename State>
  BLASD_DEVICE State OfItem(const State& state) const {
    return group.MergeInWave(state);
  }

  BLASD_DEVICE ItemClasses OfItem(const ItemClasses& classes) const {
    if (group.lanes() == 1) return classes;
    const auto& [counts, first] = classes;
    const NearClasses near = group.MergeInWave(
        NearClasses{counts.nan << 16 | counts.inf, counts.zero << 16 | counts.subnormal,
                    counts.nonfinite() ? static_cast<int>(first - begin) : INT32_MAX});
    return {{near.nan_inf >> 16, near.nan_inf & 0xffff, near.zero_subnormal >> 16,
             near.zero_subnormal & 0xffff},
            near.nan_inf != 0 ? begin + near.first : Extreme<float>::kNowhere};
  }

  template <typename Real>
  BLASD_DEVICE Extreme<Real> OfItem(const Extreme<Real>& extreme) const {
    if (group.lanes() == 1) return extreme;
    using Key = typename Extreme<Real>::Key;
    const bool found = extreme.position != Extreme<Real>::kNowhere;
    const Near<Key> near = group.MergeInWave(
        Near<Key>{static_cast<Key>(extreme.rank),
                  found ? static_cast<uint32_t>(extreme.position - begin) : UINT32_MAX});
    if (near.position == UINT32_MAX) return {};
    return {near.rank, begin + static_cast<uint32_t>(near.position)};
  }

  template <typename State>
  BLASD_DEVICE void Add(Op op, State state, uint64_t* words) const {
    if (finishes) {
      const double result = state.Result(op).re;
      if (keeps) *words = BitCast<uint64_t>(result);
    } else if (keeps) {
      if (!first_tile) state.Merge(ReadWords<State>(words, 1));
      WriteWords(state, words, 1);
    }
  }

 private:
  // An Extreme in as few registers as a tile needs, since each costs a shuffle.
  template <typename Key>
  struct Near {
    Key rank;
    Key position;  // UINT32_MAX for nowhere.

    BLASD_DEVICE void Merge(const Near& other) {
      if (Outranks(other, *this)) *this = other;
    }
  };

  // The same for ItemClasses, with two counts in a register. Shared memory, and so a tile, holds
  // under 2^15 elements.
  struct NearClasses {
    int nan_inf;
    int zero_subnormal;
    int first;

    BLASD_DEVICE void Merge(const NearClasses& other) {
      nan_inf += other.nan_inf;
      zero_subnormal += other.zero_subnormal;
      first = Least(first, other.first);
    }
  };
};

}  // namespace blasd::kernels
