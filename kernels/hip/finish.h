// The second stage for items that were split: merges their spans' partial results, then runs the
// steps that waited for them.
#pragma once

#include <cstdint>

#include "kernels/hip/block.h"
#include "kernels/hip/device.h"
#include "kernels/hip/group.h"
#include "kernels/partial.h"
#include "kernels/pass.h"

namespace blasd::kernels {

template <typename Partial>
BLASD_DEVICE Partial MergeSpans(const uint64_t* partials, int spans, int words,
                                const Group& group) {
  // Loads in flight at once. This kernel is all latency.
  constexpr int kAtOnce = 8;
  Partial total;
  for (int span = group.lane(); span < spans;) {
    Partial loaded[kAtOnce];
    BLASD_UNROLL
    for (Partial& partial : loaded) {
      if (span < spans) partial = ReadWords<Partial>(partials + int64_t{span} * words, 1);
      span += group.lanes();
    }
    BLASD_UNROLL
    for (const Partial& partial : loaded) total.Merge(partial);
  }
  return total;
}

template <DType kType>
BLASD_DEVICE void FinishUnit(int64_t unit) {
  BlockState& state = Block::state();
  const Sweep& sweep = state.sweep;
  const Segment& segment = state.segment;
  const Group group(segment.finish_lane_shift, 0);
  const Seat seat =
      Block::SeatAt((unit - segment.first_finish_unit) * group.groups() + group.index());
  const uint64_t* partials =
      state.table->partials(sweep) + PartialIndex(sweep, segment, seat.item, 0);

  for (int i = 0; i < sweep.steps; ++i) {
    const StepHeader step = state.steps[i].header;
    if (i >= sweep.tile_steps) Block::RunItemStep(state.steps[i], seat, group);
    if (step.kind != StepKind::kReduce) continue;
    VisitPartial<Element<kType>>(step.op, [&](auto partial) {
      partial = MergeSpans<decltype(partial)>(partials + step.word, segment.spans,
                                              sweep.partial_words, group);
      Block::SetResult(step, group.MergeAll(partial, Block::words(step.word)).Result(step.op));
    });
  }
}

}  // namespace blasd::kernels
