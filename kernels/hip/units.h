// A block's life: it binds its launch's tables, then takes units until there are none left.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/hip/block.h"
#include "kernels/hip/device.h"
#include "kernels/pass.h"

namespace blasd::kernels {

// Often enough that a block's counts cannot pass 32 bits.
inline constexpr uint32_t kTicketsPerFlush = (int64_t{1} << 31) / kMaxTicketElements;

BLASD_DEVICE void BindRef(const Block& block, const RunTable& table, const Ref& ref, bool read,
                          BoundRef& out) {
  const auto scalar_at =
      reinterpret_cast<std::byte*>(&out.scalar) - reinterpret_cast<std::byte*>(&block.state());
  out = {static_cast<int32_t>(scalar_at), 0, ref.kind, ref.type, {0, 0}, nullptr, ref.stride};
  const bool in_memory = ref.kind == Ref::Kind::kMemory;
  if (ref.kind == Ref::Kind::kWord) {
    out.at = Block::WordAt(static_cast<int>(ref.index));
    out.step = sizeof(uint64_t);
  } else if (ref.kind == Ref::Kind::kScalar || (in_memory && read && ref.stride == 0)) {
    out.kind = Ref::Kind::kScalar;
    out.scalar = table.Read(ref, 0);
  } else if (in_memory) {
    out.address = table.address(ref, 0);
  }
}

BLASD_DEVICE void BindStep(const Block& block, const RunTable& table, const Step step,
                           BoundStep& bound) {
  bound.header = step;
  bound.plain = !step.complex_inputs;
  bound.nan = bound.inf = bound.zero = bound.subnormal = 0;
  BLASD_UNROLL
  for (int i = 0; i < 3; ++i) {
    const bool read = step.kind != StepKind::kEmit || i == 0;
    BindRef(block, table, step.refs[i], read, bound.refs[i]);
    if (read && bound.refs[i].kind == Ref::Kind::kMemory) bound.plain = false;
  }
}

BLASD_DEVICE void BindSegment(BlockState& state, const RunTable& table, const Sweep& sweep,
                              int64_t unit) {
  const bool finishing = sweep.finish == Finish::kOnly;
  const Segment* segments = table.segments(sweep);
  const int index = FindSegment(segments, sweep.segments, unit, finishing);
  Segment segment = segments[index];
  state.spans_to_gather = finishing ? segment.spans : 0;
  if (finishing) {
    segment.spans = 1;
    segment.first_unit = segment.first_finish_unit;
    segment.lane_shift = segment.finish_lane_shift;
    segment.spread_shift = 0;
  }
  state.segment = segment;
  state.segment_end =
      index + 1 == sweep.segments ? sweep.units : FirstUnit(segments[index + 1], finishing);
  BLASD_UNROLL
  for (int i = 0; i < 2; ++i) {
    state.bases[i] =
        reinterpret_cast<uintptr_t>(table.addresses[segment.slots[i]]) + segment.strands[i].offset;
  }
}

// Returns false if the block has no run, or its launch is stopped or idle. Different waves fetch
// the steps and the segment, so that their waits overlap.
BLASD_DEVICE bool BindLaunch(const Block& block, RunTable* run, int launch) {
  BlockState& state = block.state();
  const bool binds_segment = threadIdx.x == kBlockThreads - 1;
  const uint32_t ticket = binds_segment ? atomicAdd(&run->progress(launch).tickets, 1U) : 0;
  const RunTable table = *run;
  if (table.image == nullptr) return false;
  const Sweep sweep = table.sweep(launch);
  if (table.IsStopped(sweep)) return false;
  if (table.IsIdle(sweep)) {
    if (blockIdx.x == 0 && threadIdx.x == 0) table.tallies[sweep.idle_tally].idle = 1;
    return false;
  }
  if (static_cast<int>(threadIdx.x) < sweep.steps) {
    BindStep(block, table, table.steps(sweep)[threadIdx.x], state.steps[threadIdx.x]);
  } else if (binds_segment) {
    state.ticket = ticket;
    state.flush = false;
    state.arrivals = 0;
    state.sweep = sweep;
    state.partials = table.partials(sweep);
    state.table = run;
    BindSegment(state, table, sweep, int64_t{ticket} * sweep.units_per_ticket);
  }
  return true;
}

// The first wave to finish a ticket draws the next, since it would only be waiting otherwise.
BLASD_DEVICE void DrawTicket(const Block& block, RunTable* table, int launch) {
  BlockState& state = block.state();
  if (threadIdx.x % kWaveLanes != 0) return;
  constexpr uint32_t kWaves = kBlockThreads / kWaveLanes;
  const uint32_t arrival = atomicInc(&state.arrivals, kTicketsPerFlush * kWaves - 1);
  if (arrival % kWaves != 0) return;
  state.ticket = state.sweep.units == 1 ? 1 : atomicAdd(&table->progress(launch).tickets, 1U);
  state.flush = arrival == (kTicketsPerFlush - 1) * kWaves;
}

// Turns the block to its launch's Finish. The last block to get here sees the others' partial
// results. The others run it on no items, which brings its code into the caches in time for the
// last. Every thread of the block must call it.
BLASD_DEVICE void TurnToFinish(BlockState& state, int launch) {
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) {
    const uint32_t ended = atomicAdd(&state.table->progress(launch).blocks_ended, 1U);
    state.ticket = 0;
    state.sweep.finish = Finish::kOnly;
    state.sweep.units = 1;
    BindSegment(state, *state.table, state.sweep, 0);
    if (ended + 1 < gridDim.x) state.segment.count = 0;
  }
  __syncthreads();
  __threadfence();
}

// On every thread, runs each unit that the block takes. Blocks draw tickets for units in order, so
// all finish together. No result depends on which block has which.
template <typename Sweeper>
BLASD_DEVICE void RunBlock(RunTable* table, int launch) {
  const Block block;
  BlockState& state = block.state();
  if (!BindLaunch(block, table, launch)) return;
  __syncthreads();
  Sweeper::Prepare(block);
  while (true) {
    uint32_t unit = state.ticket * state.sweep.units_per_ticket;
    const bool done = unit >= state.sweep.units;
    // Not by the thread that drew the ticket: a loop on one lane would stop the compiler from
    // proving that waves stay together, which costs 3% (H200).
    if ((done || state.flush) && static_cast<int>(threadIdx.x) < state.sweep.steps) {
      block.Flush(state.steps[threadIdx.x]);
    }
    if (done && state.sweep.finish == Finish::kAfterwards) {
      TurnToFinish(state, launch);
      continue;
    }
    if (done) return;
    __syncthreads();
    do {
      if (unit >= state.segment_end) {
        __syncthreads();
        if (threadIdx.x == 0) BindSegment(state, *table, state.sweep, unit);
        __syncthreads();
      }
      unit = Sweeper::Take(block, unit);
    } while ((unit & (state.sweep.units_per_ticket - 1)) != 0 && unit < state.sweep.units);
    DrawTicket(block, table, launch);
    __syncthreads();
  }
}

}  // namespace blasd::kernels
