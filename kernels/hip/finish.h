// The second stage for items that were split: gathers their spans' partial results.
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
  // As many loads at once as there are registers for, since this is all latency.
  constexpr int kAtOnce = kWordsOf < Partial >> 2 ? 4 : 16 / kWordsOf<Partial>;
  Partial total;
  int span = group.lane();
  do {
    Partial loaded[kAtOnce];
    BLASD_UNROLL
    for (Partial& partial : loaded) {
      if (span < spans) partial = ReadWords<Partial>(partials + int64_t{span} * words, 1);
      span += group.lanes();
    }
    BLASD_UNROLL
    for (const Partial& partial : loaded) total.Merge(partial);
  } while (span < spans);
  return total;
}

// Leaves each lane's words as if it had just run over its share of the whole item's tiles.
template <DType kType>
BLASD_DEVICE void GatherSpans(const Block& block, const Seat& seat, const Group& group) {
  const BlockState& state = block.state();
  const int words = state.sweep.partial_words;
  const uint64_t* partials =
      state.partials + (state.segment.first_partial + seat.item * state.spans_to_gather) * words;
  const int spans = seat.taken ? state.spans_to_gather : 0;
  for (int i = state.sweep.tile_steps; i < state.sweep.steps; ++i) {
    const StepHeader& step = state.steps[i].header;
    if (step.kind != StepKind::kMerge) continue;
    VisitPartial<Element<kType>>(step.op, [&](auto empty) {
      WriteWords(MergeSpans<decltype(empty)>(partials + step.word, spans, words, group),
                 block.words(step.word), kBlockThreads);
    });
  }
}

}  // namespace blasd::kernels
