// Runs a pass that only reads over short items.
//
// Here the work on an item's numbers would cost more than that on its elements, if every lane of
// its group did it. So a group measures as many items as it has lanes, each lane keeps the totals
// of one, and then all the lanes run the remaining steps on different items.
#pragma once

#include <cstdint>

#include "kernels/hip/block.h"
#include "kernels/hip/device.h"
#include "kernels/hip/f32_survey.h"
#include "kernels/hip/group.h"
#include "kernels/hip/item_steps.h"
#include "kernels/hip/measure.h"
#include "kernels/hip/short_share.h"
#include "kernels/hip/totals.h"
#include "kernels/pass.h"

namespace blasd::kernels {

// With `kAlone`, each lane has an item to itself, and the compiler drops all that groups need.
template <DType kType, bool kAlone>
class Rounds {
 public:
  BLASD_DEVICE explicit Rounds(const Block& block)
      : block_(block),
        group_(kAlone ? 0 : segment().lane_shift, 0),
        items_per_round_(kAlone ? kWaveLanes : kWaveLanes >> segment().lane_shift) {}

  // Each wave takes a contiguous stretch of the items, so that it also stores its results together.
  BLASD_DEVICE void Run(uint32_t unit, int rounds) const {
    const uint32_t waves_before = threadIdx.x / kWaveLanes;
    uint32_t item = (unit - static_cast<uint32_t>(segment().first_unit)) * group_.groups() +
                    group_.index() + waves_before * (rounds - 1) * items_per_round_;
    do {
      const int turns = kAlone ? 1 : Least(rounds, group_.lanes());
      const uint32_t kept = item + group_.lane() * items_per_round_;
      for (int turn = 0; turn < turns; ++turn, item += items_per_round_) {
        MeasureItem(item, /*keeps=*/turn <= group_.lane());
      }
      const bool taken = group_.lane() < turns && kept < static_cast<uint32_t>(segment().count);
      RunItemSteps({taken ? kept : 0, taken, taken});
      rounds -= turns;
    } while (rounds > 0);
  }

 private:
  BLASD_DEVICE const Segment& segment() const { return block_.segment(); }

  BLASD_DEVICE void MeasureItem(uint32_t item, bool keeps) const {
    ShortShare<kType, kAlone> share(block_, item, group_.lane());
    const Measure measure(block_, block_.state().steps[0], share.reach(),
                          ItemTotals{group_, keeps});
    if constexpr (kType == DType::kF32) {
      measure.OfMagnitudes(F32Survey(share), {item});
    } else {
      ShortTile<kType> tile(segment().vectors);
      measure.OfMagnitudes(share.Survey(tile), {item});
    }
  }

  // The merges come first, and are done.
  BLASD_DEVICE void RunItemSteps(const Seat& seat) const {
    BoundStep* steps = block_.state().steps;
    const int end = block_.sweep().steps;
    for (int i = block_.sweep().merges + 1; i < end; ++i) RunValueStep(block_, steps[i], seat);
  }

  const Block& block_;
  Group group_;
  int items_per_round_;
};

template <DType kType>
struct ShortSweeper {
  static BLASD_DEVICE void Prepare(const Block& /*block*/) {}

  // Runs the rest of the ticket that is in the bound segment, and gives the unit after that.
  static BLASD_DEVICE uint32_t Take(const Block& block, uint32_t unit) {
    const uint32_t end = Least((unit | (block.sweep().units_per_ticket - 1)) + 1,
                               static_cast<uint32_t>(block.state().segment_end));
    if (block.segment().lane_shift == 0) {
      Rounds<kType, true>(block).Run(unit, static_cast<int>(end - unit));
    } else {
      Rounds<kType, false>(block).Run(unit, static_cast<int>(end - unit));
    }
    return end;
  }
};

}  // namespace blasd::kernels
