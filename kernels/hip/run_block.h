// A block's life: it binds its launch's tables, then takes units until there are none left.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/geometry.h"
#include "kernels/hip/block.h"
#include "kernels/hip/device.h"
#include "kernels/hip/gpu_table.h"
#include "kernels/run_table.h"
#include "kernels/step.h"

namespace blasd::kernels {

// How often a block adds its 32-bit check counts to the run's, so that they cannot overflow.
inline constexpr uint32_t kDrawsPerFlush = (int64_t{1} << 31) / kMaxDrawElements;

BLASD_DEVICE void BindRef(const Block& block, const WordLayout& words, const RunTable& table,
                          const Ref& ref, bool read, BoundRef& out) {
  const auto scalar_at =
      reinterpret_cast<std::byte*>(&out.scalar) - reinterpret_cast<std::byte*>(&block.state());
  out = {{static_cast<int32_t>(scalar_at), 0}, ref.kind, ref.type, {0, 0}, nullptr, ref.stride};
  const bool in_memory = ref.kind == Ref::Kind::kMemory;
  if (ref.kind == Ref::Kind::kWord) {
    out.at = words.At(static_cast<int>(ref.index));
    out.step = words.item_bytes;
  } else if (ref.kind == Ref::Kind::kScalar || (in_memory && read && ref.stride == 0)) {
    out.kind = Ref::Kind::kScalar;
    out.scalar = table.Read(ref, 0);
  } else if (in_memory) {
    out.address = table.address(ref, 0);
  }
}

BLASD_DEVICE void BindStep(const Block& block, const WordLayout& words, const RunTable& table,
                           const Step step, BoundStep& bound) {
  bound.header = step;
  bound.plain = !step.complex_inputs && !step.extended;
  bound.nan = bound.inf = bound.zero = bound.subnormal = 0;
  BLASD_UNROLL
  for (int i = 0; i < 3; ++i) {
    const bool read = step.kind != StepKind::kEmit || i == 0;
    BindRef(block, words, table, step.refs[i], read, bound.refs[i]);
    if (read && bound.refs[i].kind == Ref::Kind::kMemory) bound.plain = false;
  }
}

// It is right if the pieces are all alike, and for the Finish of a joined list.
BLASD_DEVICE int GuessPiece(const LaunchParams& params, int64_t unit) {
  if (unit == 0) return 0;
  const float share =
      Least((static_cast<float>(unit) + 0.5F) / static_cast<float>(params.units), 1.0F);
  return Least(static_cast<int>(share * static_cast<float>(params.pieces)), params.pieces - 1);
}

template <typename Runner>
BLASD_DEVICE void BindPiece(BlockState& state, const RunTable& table, const LaunchParams& params,
                            int64_t unit) {
  const bool finishing = params.finish == Finish::kOnly;
  const TiledPiece* pieces = table.pieces(params);
  const int index = FindPiece(pieces, params.pieces, unit, finishing, GuessPiece(params, unit));
  TiledPiece& piece = state.piece = pieces[index];
  state.spans_to_gather = finishing ? piece.spans : 0;
  if (finishing) {
    piece.spans = 1;
    piece.first_unit = piece.first_finish_unit;
    piece.lane_shift = piece.finish_lane_shift;
    piece.unit_items = piece.items_per_finish_unit();
    piece.spread_shift = 0;
  }

  state.piece_end =
      index + 1 == params.pieces ? params.units : FirstUnit(pieces[index + 1], finishing);
  BLASD_UNROLL
  for (int i = 0; i < 2; ++i) {
    state.bases[i] =
        reinterpret_cast<uintptr_t>(table.addresses[piece.slots[i]]) + piece.strides[i].offset;
  }
  Runner::Bind(state);
}

// Returns false if the block has no job, an earlier stage failed, or its alpha changes nothing.
// Different waves fetch the steps and the piece, so that their waits overlap.
template <typename Runner>
BLASD_DEVICE bool BindLaunch(const Block& block, GpuTable* run, int launch) {
  BlockState& state = block.state();
  const bool binds_piece = threadIdx.x == Runner::kThreads - 1;
  const uint32_t draw = binds_piece ? atomicAdd(&run->progress(launch).draws, 1U) : 0;
  const RunTable table = static_cast<const RunTable&>(*run);
  if (table.image == nullptr) return false;
  const LaunchParams params = table.params(launch);
  if (table.IsStopped(params)) return false;
  if (table.IsIdle(params)) {
    if (blockIdx.x == 0 && threadIdx.x == 0) table.checks[params.idle_check].idle = 1;
    return false;
  }
  if (static_cast<int>(threadIdx.x) < params.steps) {
    BindStep(block, Runner::LayOutWords(params), table, table.steps(params)[threadIdx.x],
             state.steps[threadIdx.x]);
  } else if (binds_piece) {
    state.draw = draw;
    state.flush = false;
    state.arrivals = 0;
    state.params = params;
    state.states = table.states(params);
    state.table = run;
    BindPiece<Runner>(state, table, params, int64_t{draw} * params.units_per_draw);
  }
  return true;
}

// Whether the draw has no units from `unit` on.
BLASD_DEVICE bool EndsDraw(const LaunchParams& params, uint32_t unit) {
  return (unit & (params.units_per_draw - 1)) == 0 || unit >= params.units;
}

// The first wave to get here draws the next units, since it would only be waiting otherwise.
template <typename Runner>
BLASD_DEVICE void DrawNext(const Block& block, int launch) {
  BlockState& state = block.state();
  if (threadIdx.x % kWaveLanes != 0) return;
  constexpr uint32_t kWaves = Runner::kThreads / kWaveLanes;
  const uint32_t arrival = atomicInc(&state.arrivals, kDrawsPerFlush * kWaves - 1);
  if (arrival % kWaves != 0) return;
  state.draw = state.params.units == 1 ? 1 : atomicAdd(&state.table->progress(launch).draws, 1U);
  state.flush = arrival == (kDrawsPerFlush - 1) * kWaves;
}

// Turns the block to its launch's Finish. The last block to get here sees the states of the
// others' spans. The others run it on no items, which brings its code into the caches in time for
// the last. Every thread of the block must call it.
//
// The barriers extend one thread's fences to its whole block. Each fence writes back or drops a
// cache on some GPUs, so the other threads run none.
template <typename Runner>
BLASD_DEVICE void TurnToFinish(BlockState& state, int launch) {
  __syncthreads();
  if (threadIdx.x == 0) {
    __threadfence();
    const uint32_t ended = atomicAdd(&state.table->progress(launch).blocks_ended, 1U);
    state.draw = 0;
    state.params.finish = Finish::kOnly;
    state.params.units = 1;
    BindPiece<Runner>(state, *state.table, state.params, 0);
    if (ended + 1 < gridDim.x) {
      state.piece.count = 0;
    } else {
      __threadfence();
    }
  }
  __syncthreads();
}

// On every thread, runs each unit that the block takes. Blocks draw units in order, so
// all finish together. No result depends on which block has which.
template <typename Runner>
BLASD_DEVICE void RunBlock(GpuTable* table, int launch) {
  const Block block;
  BlockState& state = block.state();
  if (!BindLaunch<Runner>(block, table, launch)) return;
  __syncthreads();
  Runner::Prepare(block);
  while (true) {
    uint32_t unit = state.draw * state.params.units_per_draw;
    const bool done = unit >= state.params.units;
    // Not by the thread that drew the units: a loop on one lane would stop the compiler from
    // proving that waves stay together, which costs 3% (H200).
    if ((done || state.flush) && static_cast<int>(threadIdx.x) < state.params.steps) {
      block.Flush(state.steps[threadIdx.x]);
    }
    if (Runner::kFinishesSpans && done && state.params.finish == Finish::kAfterwards) {
      TurnToFinish<Runner>(state, launch);
      continue;
    }
    if (done) return;
    __syncthreads();
    do {
      if (unit >= state.piece_end) {
        __syncthreads();
        if (threadIdx.x == 0) BindPiece<Runner>(state, *state.table, state.params, unit);
        __syncthreads();
      }
      if constexpr (Runner::kDrawsEarly) {
        unit = Runner::Take(block, unit, [&] {
          if (EndsDraw(state.params, unit + 1)) DrawNext<Runner>(block, launch);
        });
      } else {
        unit = Runner::Take(block, unit);
      }
    } while (!EndsDraw(state.params, unit));
    if constexpr (!Runner::kDrawsEarly) DrawNext<Runner>(block, launch);
    __syncthreads();
  }
}

}  // namespace blasd::kernels
