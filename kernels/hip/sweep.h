// Runs a pass's steps over one unit, a tile at a time.
#pragma once

#include <cstdint>

#include "kernels/hip/block.h"
#include "kernels/hip/device.h"
#include "kernels/hip/finish.h"
#include "kernels/hip/group.h"
#include "kernels/hip/item_steps.h"
#include "kernels/hip/measure.h"
#include "kernels/hip/query.h"
#include "kernels/hip/tile.h"
#include "kernels/hip/totals.h"
#include "kernels/pass.h"
#include "kernels/write.h"

namespace blasd::kernels {

// Every thread of a block makes the same calls, and takes the same steps on as many tiles. So any
// of them may hold a barrier.
template <DType kType, KernelKind kKind>
class UnitSweeper {
 public:
  // Comes before the block's first unit.
  static BLASD_DEVICE void Prepare(const Block& block) {
    if constexpr (kKind == KernelKind::kRead && CanBeQuery(kType)) {
      const Sweep& sweep = block.sweep();
      if (sweep.query_word == kNoQuery || sweep.finish == Finish::kOnly) return;
      const int64_t unit = int64_t{block.state().ticket} * sweep.units_per_ticket;
      if (unit < sweep.units) Query<kType>(block).Stage(/*checks=*/unit == 0);
    }
  }

  // Runs the unit, and gives the next.
  static BLASD_DEVICE uint32_t Take(const Block& block, uint32_t unit) {
    UnitSweeper(block, unit).Run();
    return unit + 1;
  }

 private:
  using T = Tile<kType>;
  using E = Element<kType>;

  static constexpr bool kPaired = kKind == KernelKind::kPaired;
  static constexpr bool kWide = kKind == KernelKind::kWide;

  struct Operand {
    T tile;
    uintptr_t address;  // Of the tile's element 0.
  };

  BLASD_DEVICE UnitSweeper(const Block& block, uint32_t unit)
      : block_(block),
        unit_(unit),
        seat_(block.SeatAt(place().first_item, group())),
        reach_(segment()) {}

  BLASD_DEVICE void Run() {
    if (!kWide && block_.state().spans_to_gather > 0) {
      GatherSpans<kType>(block_, seat_, group());
    } else if (block_.sweep().tile_steps > 0) {
      RunTiles(place().span);
    }
    if constexpr (kWide) return;  // On chip, every step is a tile's.
    BoundStep* steps = block_.state().steps;
    const int count = block_.sweep().steps;
    const bool whole = segment().spans == 1;
    for (int i = block_.sweep().tile_steps; i < count; ++i) {
      if (whole) {
        RunItemStep<kType>(block_, steps[i], seat_, group());
      } else if (steps[i].header.kind == StepKind::kMerge) {
        SavePartial(steps[i].header, place().span);
      }
    }
  }

  // These are read again where they are used, to leave the registers to the tiles.
  BLASD_DEVICE const Segment& segment() const { return block_.segment(); }
  BLASD_DEVICE Group group() const { return {segment().lane_shift, segment().spread_shift}; }
  BLASD_DEVICE UnitPlace place() const { return PlaceUnit(segment(), unit_, group().groups()); }
  BLASD_DEVICE int64_t Inc(int operand) const { return segment().strands[operand].inc; }

  BLASD_DEVICE uintptr_t ItemAddress(int operand) const {
    return block_.state().bases[operand] + seat_.item * segment().strands[operand].stride;
  }

  // A contiguous item is read as aligned vectors, so its tiles start a little before it.
  BLASD_DEVICE void SeekFirstTile(int span) {
    const int head = Inc(0) == E::kBytes ? ItemAddress(0) % kVectorBytes / E::kBytes : 0;
    // Each wave takes a contiguous stretch of the span, which makes writes 3% faster.
    const int wave_shift = segment().wave_shift;
    const int lane = group().lane();
    const int stretch = segment().tiles * T::kElements << wave_shift;
    const int64_t wave =
        (int64_t{span} << (segment().lane_shift - wave_shift)) + (lane >> wave_shift);
    const int64_t first = wave * stretch + ((lane & (kWaveLanes - 1)) * T::kRun - head);
    reach_.Seek(first, seat_.taken ? segment().n : first);
    x_.address = ItemAddress(0) + first * Inc(0);
    if constexpr (kPaired) y_.address = ItemAddress(1) + first * Inc(1);
  }

  BLASD_DEVICE void SavePartial(const StepHeader& step, int span) const {
    MergeLanes<kType>(block_, step, group(), [&](auto partial) {
      const int64_t index = PartialIndex(block_.sweep(), segment(), seat_.item, span) + step.word;
      if (seat_.leads) WriteWords(partial, block_.state().partials + index, 1);
    });
  }

  BLASD_DEVICE int64_t BytesToNextTile(int operand) const {
    return Inc(operand) * (reach_.pitch() * kVectorsPerLane);
  }

  BLASD_DEVICE Reach<kType> NextReach() const {
    Reach<kType> next = reach_;
    next.Advance();
    return next;
  }

  BLASD_DEVICE void RunTiles(int span) {
    BoundStep* steps = block_.state().steps;
    SeekFirstTile(span);
    for (int tile = 0; tile < (kWide ? 1 : segment().tiles); ++tile) {
      Load();
      if constexpr (kKind == KernelKind::kRead) {
        // With no write between them, all its checks and reductions are one step.
        Measure(block_, steps[0], reach_, LaneTotals{tile == 0}).OfTileAndQuery(x_.tile, seat_);
      } else {
        const int count = block_.sweep().tile_steps;
        for (int i = 0; i < count; ++i) RunStep(steps[i], tile == 0);
      }
      x_.address += BytesToNextTile(0);
      if constexpr (kPaired) y_.address += BytesToNextTile(1);
      reach_.Advance();
    }
  }

  BLASD_DEVICE void Load() {
    const Sweep& sweep = block_.sweep();
    constexpr bool kReadOnce = kKind == KernelKind::kRead;
    x_.tile.template Load<kReadOnce>({x_.address, Inc(0)}, reach_, !kPaired || sweep.loads[0]);
    if constexpr (kPaired) {
      y_.tile.template Load<false>({y_.address, Inc(1)}, reach_, sweep.loads[1]);
      if (reach_.ragged()) y_.tile.Trim(reach_);
    } else if constexpr (kWide) {
      y_.address = x_.address + BytesToNextTile(0);
      y_.tile.template Load<false>({y_.address, Inc(0)}, NextReach(), true);
      if (NextReach().ragged()) y_.tile.Trim(NextReach());
    }
    if (reach_.ragged()) x_.tile.Trim(reach_);
  }

  // Registers cannot be indexed, so each tile has its own copy of the code.
  BLASD_DEVICE void RunStep(BoundStep& step, bool first_tile) {
    if (step.header.kind > StepKind::kWrite) {
      RunItemStep<kType>(block_, step, seat_, group());
    } else if (kPaired && step.header.operand == 1) {
      RunTileStep(step, first_tile, reach_, y_, x_.tile, Inc(1));
    } else {
      RunTileStep(step, first_tile, reach_, x_, y_.tile, Inc(0));
      if constexpr (kWide) RunTileStep(step, false, NextReach(), y_, x_.tile, Inc(0));
    }
  }

  BLASD_DEVICE void RunTileStep(BoundStep& step, bool first_tile, const Reach<kType>& reach,
                                Operand& operand, const T& other, int64_t inc) const {
    const StepHeader& header = step.header;
    if (header.kind == StepKind::kMeasure) {
      const Measure measure(block_, step, reach, LaneTotals{first_tile});
      measure.Of(operand.tile, seat_);
      if constexpr (kPaired) measure.OfProducts(other, operand.tile);
      return;
    }
    const Op op = kPaired ? header.op : Op::kScal;
    Number alpha = block_.ReadFirst(step, seat_);
    if constexpr (!E::kComplex) alpha.im = 0;
    const bool changes = !ChangesNothing(op, alpha);
    if (changes) Write(op, alpha, header.complex_inputs, other, operand.tile, reach);
    if (header.stores && (changes || header.rewrites)) {
      operand.tile.Store({operand.address, inc}, reach);
    }
  }

  static BLASD_DEVICE void Write(Op op, Number alpha, bool complex_alpha, const T& x, T& tile,
                                 const Reach<kType>& reach) {
    if (op == Op::kCopy) {
      tile = x;
      return;
    }
    VisitAlpha<E>(alpha, complex_alpha, [&](auto factor, bool in_f64) {
      if (op == Op::kScal) {
        BLASD_UNROLL
        for (int k = 0; k < T::kElements; ++k) tile.Set(k, Times(factor, tile.Get(k)));
      } else {
        BLASD_UNROLL
        for (int k = 0; k < T::kElements; ++k) {
          tile.Set(k, TimesPlus(factor, x.Get(k), tile.Get(k)));
        }
      }
      // Padding times NaN or Inf is not zero.
      if (in_f64 && !(IsFinite(alpha.re) && IsFinite(alpha.im))) tile.Trim(reach);
    });
  }

  const Block& block_;
  uint32_t unit_;
  Seat seat_;
  Reach<kType> reach_;
  Operand x_;
  Operand y_;  // In a wide pass, the tile after x_.
};

}  // namespace blasd::kernels
