// The ways in which what a lane has found in a tile reaches its words.
#pragma once

#include <cstdint>

#include "kernels/geometry.h"
#include "kernels/hip/device.h"
#include "kernels/hip/lane_group.h"
#include "kernels/state.h"

namespace blasd::kernels {

// Each lane keeps its own state from tile to tile.
struct LaneTotals {
  bool first_tile;

  template <typename State>
  BLASD_DEVICE void Add(Op /*op*/, State state, uint64_t* words) const {
    if (!first_tile) state.Merge(ReadWords<State>(words, kBlockThreads));
    WriteWords(state, words, kBlockThreads);
  }

  // A lane's tiles come in order, so a later one has to rank higher.
  template <typename Real>
  BLASD_DEVICE void Add(Op /*op*/, const Extreme<Real>& extreme, uint64_t* words) const {
    if (first_tile || extreme.rank > words[0]) WriteWords(extreme, words, kBlockThreads);
  }
};

// A thread has a tiny item to itself. With `finishes`, the word gets what a kFinish step would
// leave.
struct TinyTotals {
  bool finishes;

  template <typename State>
  BLASD_DEVICE void Add(Op op, const State& state, uint64_t* words) const {
    if (finishes) {
      *words = BitCast<uint64_t>(state.Result(op).re);
    } else {
      WriteWords(state, words, kBlockThreads);
    }
  }
};

// The tile is all that the lane has of a short item, so its group merges at once, and the word
// gets what a kFinish step would leave. Every thread of the block must make each call.
struct ItemTotals {
  LaneGroup group;
  bool keeps;

  template <typename State>
  BLASD_DEVICE void Add(Op op, const State& state, uint64_t* words) const {
    Keep(group.MergeInWave(state).Result(op), words);
  }

  template <typename Real>
  BLASD_DEVICE void Add(Op op, const Extreme<Real>& extreme, uint64_t* words) const {
    using Key = typename Extreme<Real>::Key;
    const Near<Key> near = group.MergeInWave(
        Near<Key>{static_cast<Key>(extreme.rank), static_cast<uint32_t>(extreme.position)});
    Extreme<Real> merged = {near.rank};
    if (near.position != UINT32_MAX) merged.position = static_cast<int64_t>(near.position);
    Keep(merged.Result(op), words);
  }

 private:
  BLASD_DEVICE void Keep(Number result, uint64_t* words) const {
    if (keeps) *words = BitCast<uint64_t>(result.re);
  }

  // An Extreme in as few registers as a short item needs, since each costs a shuffle.
  template <typename Key>
  struct Near {
    Key rank;
    Key position;  // UINT32_MAX for nowhere, as the low half of kNowhere is.

    BLASD_DEVICE void Merge(const Near& other) {
      if (Outranks(other, *this)) *this = other;
    }
  };
};

}  // namespace blasd::kernels
