// Runs a pass's steps over one unit, a tile at a time.
#pragma once

#include <cstdint>

#include "kernels/hip/block.h"
#include "kernels/hip/device.h"
#include "kernels/hip/group.h"
#include "kernels/hip/magnitudes.h"
#include "kernels/hip/tile.h"
#include "kernels/hip/tile_reduce.h"
#include "kernels/partial.h"
#include "kernels/pass.h"
#include "kernels/write.h"

namespace blasd::kernels {

// Every thread of a block takes the same steps on as many tiles, so any step may hold a barrier.
template <DType kType, bool kPaired>
class UnitSweeper {
 public:
  BLASD_DEVICE explicit UnitSweeper(int64_t unit) {
    const UnitPlace place = PlaceUnit(segment(), unit, group().groups());
    seat_ = Block::SeatAt(place.first_item + group().index());
    span_ = place.span;
  }

  BLASD_DEVICE void Run() {
    const int tile_elements = T::kElements << segment().lane_shift;
    // A contiguous item is read as aligned vectors, so its tiles start a little before it.
    const Line x = LineOf(0);
    const int head = x.inc == E::kBytes ? x.address % kVectorBytes / E::kBytes : 0;
    int64_t first =
        int64_t{span_} * segment().tiles * tile_elements + (group().lane() * T::kRun - head);
    for (tile_index_ = 0; tile_index_ < segment().tiles; ++tile_index_) {
      reach_ = T::ReachFrom(first, seat_.taken ? segment().n : first, segment().lane_shift);
      Load();
      const int steps = IsLastTile() && segment().spans == 1 ? sweep().steps : sweep().tile_steps;
      for (int i = 0; i < steps; ++i) RunStep(Block::state().steps[i]);
      first = reach_.first + (T::kElements << segment().lane_shift);
    }
  }

 private:
  using T = Tile<kType, kPaired>;
  using E = Element<kType>;

  struct Operand {
    T tile;
    Bounds<T> bounds;
    bool bounds_known;
    bool changed;
  };

  // These are read again where they are used, to leave the registers to the tiles.
  static BLASD_DEVICE const Sweep& sweep() { return Block::state().sweep; }
  static BLASD_DEVICE const Segment& segment() { return Block::state().segment; }
  static BLASD_DEVICE Group group() { return {segment().lane_shift, segment().spread_shift}; }

  BLASD_DEVICE bool IsLastTile() const { return tile_index_ == segment().tiles - 1; }

  BLASD_DEVICE Line LineOf(int operand) const {
    const Strand& strand = segment().strands[operand];
    return {Block::state().bases[operand] + seat_.item * strand.stride, strand.inc};
  }

  BLASD_DEVICE void Fetch(Operand& operand, int index) const {
    Reach reach = reach_;
    if (!sweep().loads[index]) reach.end = 0;
    operand.tile.Load(LineOf(index), reach);
    operand.bounds_known = false;
    operand.changed = false;
  }

  BLASD_DEVICE void Load() {
    held_ = 0;
    Fetch(current_, 0);
    if constexpr (kPaired) Fetch(other_, 1);
    current_.tile.Trim(reach_);
    if constexpr (kPaired) other_.tile.Trim(reach_);
  }

  // Registers cannot be indexed, so steps always work on current_.
  BLASD_DEVICE void Hold(int operand) {
    if (!kPaired || operand == held_) return;
    const Operand was = current_;
    current_ = other_;
    other_ = was;
    held_ = operand;
  }

  BLASD_DEVICE void RunStep(BoundStep& step) {
    const StepHeader header = step.header;
    if (header.kind >= StepKind::kCompute) {
      Block::RunItemStep(step, seat_, group());
      return;
    }
    Hold(header.operand);
    if (header.kind == StepKind::kWrite) {
      Write(header, Block::Read(step.refs[0], seat_));
      return;
    }
    if (header.kind == StepKind::kStore) {
      if (current_.changed) current_.tile.Store(LineOf(kPaired ? held_ : 0), reach_);
      return;
    }
    if (!current_.bounds_known) current_.bounds = FindBounds(current_.tile);
    current_.bounds_known = true;
    if (header.kind == StepKind::kAudit) {
      Audit(step);
    } else {
      VisitPartial<E>(header.op, [&](auto partial) { Accumulate(header, partial); });
    }
  }

  BLASD_DEVICE void Audit(BoundStep& step) const {
    const Census census = TakeCensus(current_.tile, current_.bounds, reach_);
    Block::Count(step, census, [&] {
      return segment().first_element + seat_.item * segment().n +
             T::Position(reach_, census.first_nonfinite);
    });
  }

  BLASD_DEVICE void Write(const StepHeader& step, Number alpha) {
    if (ChangesNothing(step.op, alpha)) return;
    T& tile = current_.tile;
    if (!kPaired || step.op == Op::kScal) {
      VisitAlpha<E>(alpha, step.complex_inputs, [&](auto factor) {
        BLASD_UNROLL
        for (int k = 0; k < T::kElements; ++k) tile.Set(k, Times(factor, tile.Get(k)));
      });
    } else if (step.op == Op::kAxpy) {
      VisitAlpha<E>(alpha, step.complex_inputs, [&](auto factor) {
        BLASD_UNROLL
        for (int k = 0; k < T::kElements; ++k) {
          tile.Set(k, TimesPlus(factor, other_.tile.Get(k), tile.Get(k)));
        }
      });
    } else {
      tile = other_.tile;
    }
    if (!IsFinite(alpha.re) || !IsFinite(alpha.im)) tile.Trim(reach_);
    current_.bounds_known = false;
    current_.changed = true;
  }

  // Each lane keeps its own partial result from tile to tile. The group merges them after the last.
  template <typename Partial>
  BLASD_DEVICE void Accumulate(const StepHeader& step, Partial partial) const {
    Reduce(step.op, TileView<T>{current_.tile, other_.tile, current_.bounds, reach_}, partial);
    uint64_t* words = Block::words(step.word);
    if (tile_index_ > 0) partial.Merge(ReadWords<Partial>(words, Block::stride()));
    if (!IsLastTile()) {
      WriteWords(partial, words, Block::stride());
      return;
    }
    partial = group().MergeAll(partial, words);
    if (segment().spans == 1) {
      Block::SetResult(step, partial.Result(step.op));
    } else if (seat_.taken && group().lane() == 0) {
      uint64_t* partials = Block::state().table->partials(sweep());
      WriteWords(partial,
                 partials + PartialIndex(sweep(), segment(), seat_.item, span_) + step.word, 1);
    }
  }

  Seat seat_;
  int span_;
  int tile_index_;
  Reach reach_;
  int held_;  // Which operand current_ is.
  Operand current_;
  Operand other_;
};

}  // namespace blasd::kernels
