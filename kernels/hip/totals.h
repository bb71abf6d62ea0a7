// The two ways in which what a lane has found in a tile reaches its words.
#pragma once

#include <cstdint>

#include "kernels/hip/device.h"
#include "kernels/hip/group.h"
#include "kernels/partial.h"
#include "kernels/pass.h"

namespace blasd::kernels {

// Each lane keeps its own partial result from tile to tile.
struct LaneTotals {
  bool first_tile;

  template <typename Partial>
  BLASD_DEVICE void Add(Op /*op*/, Partial partial, uint64_t* words) const {
    if (!first_tile) partial.Merge(ReadWords<Partial>(words, kBlockThreads));
    WriteWords(partial, words, kBlockThreads);
  }

  // A lane's tiles come in order, so a later one has to rank higher.
  template <typename Real>
  BLASD_DEVICE void Add(Op /*op*/, const Extreme<Real>& extreme, uint64_t* words) const {
    if (first_tile || extreme.rank > words[0]) WriteWords(extreme, words, kBlockThreads);
  }
};

// The tile is all that the lane has of a short item, so its group merges at once, and the word
// gets what a kMerge step would leave. Every thread of the block must make each call.
struct ItemTotals {
  Group group;
  bool keeps;

  template <typename Partial>
  BLASD_DEVICE void Add(Op op, const Partial& partial, uint64_t* words) const {
    Keep(group.MergeInWave(partial).Result(op), words);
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
