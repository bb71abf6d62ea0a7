// Runs a pass's steps over one unit, a tile at a time.
#pragma once

#include <cstdint>
#include <type_traits>

#include "kernels/geometry.h"
#include "kernels/hip/accumulate.h"
#include "kernels/hip/block.h"
#include "kernels/hip/device.h"
#include "kernels/hip/finish.h"
#include "kernels/hip/item_steps.h"
#include "kernels/hip/lane_group.h"
#include "kernels/hip/merge.h"
#include "kernels/hip/query.h"
#include "kernels/hip/rotate_tiles.h"
#include "kernels/hip/tile.h"
#include "kernels/hip/totals.h"
#include "kernels/run_table.h"
#include "kernels/step.h"
#include "kernels/write.h"

namespace blasd::kernels {

// Every thread of a block makes the same calls, and takes the same steps on as many tiles. So any
// of them may hold a barrier.
template <DType kType, KernelKind kKind, bool kReproducible>
class UnitRunner {
 public:
  static constexpr int kThreads = kBlockThreads;
  static constexpr bool kDrawsEarly = false;
  static constexpr bool kFinishesSpans = true;  // Whether it can run a Finish.

  static BLASD_DEVICE WordLayout LayOutWords(const LaunchParams& /*params*/) {
    return WordsOfThreads();
  }

  // One thread calls it for each piece that the block binds.
  static BLASD_DEVICE void Bind(BlockState& /*state*/) {}

  // Comes before the block's first unit.
  static BLASD_DEVICE void Prepare(const Block& block) {
    if constexpr (kKind == KernelKind::kRead && kCanBeQuery<kType> && !kReproducible) {
      const LaunchParams& params = block.params();
      if (params.query_word == kNoQuery || params.finish == Finish::kOnly) return;
      const int64_t unit = int64_t{block.state().draw} * params.units_per_draw;
      if (unit < params.units) Query<kType>(block).Stage(/*checks=*/unit == 0);
    }
  }

  // Runs the unit, and gives the next.
  static BLASD_DEVICE uint32_t Take(const Block& block, uint32_t unit) {
    UnitRunner(block, unit).Run();
    return unit + 1;
  }

 private:
  // An item's second tile is often partly empty. So is the tile of a written row, and for 16-bit
  // elements the work on that part shows.
  using T = Tile<kType, /*kShort=*/kKind == KernelKind::kWide ||
                            (kKind == KernelKind::kWrite && Element<kType>::kBytes == 2)>;
  using E = Element<kType>;

  static constexpr bool kRotating = kKind == KernelKind::kRotating;
  static constexpr bool kPaired = kKind == KernelKind::kPaired || kRotating;
  static constexpr bool kWide = kKind == KernelKind::kWide;

  struct Operand {
    T tile;
    uintptr_t address;     // Of the tile's element 0.
    uint32_t lower_bound;  // On the bits of the tile's magnitudes.
  };

  BLASD_DEVICE UnitRunner(const Block& block, uint32_t unit)
      : block_(block),
        unit_(unit),
        mine_(block.ItemAt(place().first_item, group())),
        range_(piece()) {}

  BLASD_DEVICE void Run() {
    if (!kWide && block_.state().spans_to_gather > 0) {
      GatherSpans<kType, kReproducible>(block_, mine_, group());
    } else if constexpr (kKind == KernelKind::kMerge) {
      MergePartials<kReproducible>(block_, mine_, group(), place().span);
    } else if (block_.params().tile_steps > 0) {
      RunTiles(place().span);
    }
    if constexpr (kWide) return;  // Its items stay on chip, so RunTiles ran every step.
    BoundStep* steps = block_.state().steps;
    const int count = block_.params().steps;
    const bool whole = piece().spans == 1;
    for (int i = block_.params().tile_steps; i < count; ++i) {
      if (whole) {
        RunItemStep<kType, kReproducible>(OneItem{block_, mine_}, steps[i], group());
      } else if (steps[i].header.kind == StepKind::kFinish) {
        SaveSpanState(steps[i].header, place().span);
      }
    }
  }

  // These are read again where they are used, to leave the registers to the tiles.
  BLASD_DEVICE const TiledPiece& piece() const { return block_.piece(); }
  BLASD_DEVICE LaneGroup group() const { return {piece().lane_shift, piece().spread_shift}; }
  BLASD_DEVICE UnitPlace place() const { return PlaceUnit(piece(), unit_); }
  BLASD_DEVICE int64_t Inc(int operand) const { return piece().strides[operand].inc; }

  BLASD_DEVICE uintptr_t ItemAddress(int operand) const {
    return block_.state().bases[operand] + mine_.item * piece().strides[operand].stride;
  }

  // A contiguous item is read as aligned packets, so its tiles start a little before it.
  BLASD_DEVICE void SeekFirstTile(int span) {
    const int head = Inc(0) == E::kBytes ? ItemAddress(0) % kPacketBytes / E::kBytes : 0;
    // Each wave takes a contiguous stretch of the span, which makes writes 3% faster.
    const int wave_shift = piece().wave_shift;
    const int lane = group().lane();
    const int stretch = piece().tiles * T::kElements << wave_shift;
    const int64_t wave =
        (int64_t{span} << (piece().lane_shift - wave_shift)) + (lane >> wave_shift);
    const int64_t first =
        wave * stretch +
        ((lane & (kWaveLanes - 1)) * (range_.step_shift() > 0 ? 1 : T::kRun) - head);
    range_.Seek(first, mine_.valid ? piece().n : first);
    x_.address = ItemAddress(0) + first * Inc(0);
    if constexpr (kPaired) y_.address = ItemAddress(1) + first * Inc(1);
  }

  BLASD_DEVICE void SaveSpanState(const StepHeader& step, int span) const {
    // Only a reproducible sum's merges take long enough to be worth a branch.
    MergeLanes<kType, kReproducible, /*kForLeader=*/kReproducible>(
        OneItem{block_, mine_}, step, group(), [&](const Block&, const ThreadItem&, auto state) {
          const int64_t index =
              block_.params().SpanStateIndex(piece(), mine_.item, span) + step.word;
          if (mine_.leads) WriteWords(state, block_.state().states + index, 1);
        });
  }

  BLASD_DEVICE int64_t BytesToNextTile(int operand) const {
    return Inc(operand) * (range_.pitch() * kPacketsPerLane);
  }

  BLASD_DEVICE TileRange<kType> NextRange() const {
    TileRange<kType> next = range_;
    next.Advance();
    return next;
  }

  BLASD_DEVICE void RunTiles(int span) {
    BoundStep* steps = block_.state().steps;
    SeekFirstTile(span);
    for (int tile = 0; tile < (kWide ? 1 : piece().tiles); ++tile) {
      Load();
      if constexpr (kKind == KernelKind::kRead) {
        // With no write between them, all its checks and reductions are one step.
        Accumulation(block_, steps[0], steps[0].header.reductions, range_,
                     LaneTotals<kReproducible>{tile == 0})
            .OfTileAndQuery(x_.tile, x_.lower_bound, mine_);
      } else if constexpr (kReproducible && kKind == KernelKind::kPaired) {
        RunDotSteps(steps, tile == 0);
      } else {
        const int count = block_.params().tile_steps;
        for (int i = 0; i < count; ++i) RunStep(steps[i], tile == 0);
      }
      x_.address += BytesToNextTile(0);
      if constexpr (kPaired) y_.address += BytesToNextTile(1);
      range_.Advance();
    }
  }

  BLASD_DEVICE void Load() {
    const LaunchParams& params = block_.params();

    x_.tile.template Load<kKind>({x_.address, Inc(0)}, range_, !kPaired || params.loads[0]);
    if constexpr (kRotating) operand_in_x_ = 0;
    if constexpr (kPaired) {
      y_.tile.template Load<kKind>({y_.address, Inc(1)}, range_, params.loads[1]);

      BoundAndTrim(y_, range_);
    } else if constexpr (kWide) {
      y_.address = x_.address + BytesToNextTile(0);
      y_.tile.template Load<kKind>({y_.address, Inc(0)}, NextRange(), true);
      BoundAndTrim(y_, NextRange());
    }
    BoundAndTrim(x_, range_);
  }

  static BLASD_DEVICE void BoundAndTrim(Operand& operand, const TileRange<kType>& range) {
    operand.lower_bound = Magnitudes<T>::LowerBoundOf(operand.tile);
    if (range.ragged()) operand.tile.Trim(range);
  }

  // The checks go first, so that the products can use the registers of what they have read.
  BLASD_DEVICE void RunDotSteps(BoundStep* steps, bool first_tile) const {
    const auto asked = [&](int operand, ReductionSet allowed) {
      const bool exists = operand < block_.params().tile_steps;
      return Accumulation(block_, steps[operand],
                          (exists ? steps[operand].header.reductions : 0) & allowed, range_,
                          LaneTotals<kReproducible>{first_tile});
    };
    asked(0, kCheckBit).AddCommon(Magnitudes(x_.tile, range_, x_.lower_bound), mine_);
    asked(1, kCheckBit).AddCommon(Magnitudes(y_.tile, range_, y_.lower_bound), mine_);
    if (IsIn(Op::kDot, steps[0].header.reductions)) {
      asked(0, BitOf(Op::kDot)).OfProducts(y_.tile, x_.tile);
    } else if constexpr (E::kComplex) {
      asked(1, BitOf(Op::kDotc)).OfProducts(x_.tile, y_.tile);
    }
  }

  // Registers cannot be indexed, so each tile has its own copy of the code.
  BLASD_DEVICE void RunStep(BoundStep& step, bool first_tile) {
    if constexpr (kRotating) {
      // This kernel moves the step's tile into x_ instead, which halves its code.
      const bool begins = ChangesBoth(step.header.op) && !step.header.second_half;
      const bool swaps = begins && step.header.op == Op::kSwap;
      ExchangeTilesIf((step.header.operand != operand_in_x_) != swaps, x_, y_);
      operand_in_x_ = step.header.operand;
      RotateTilesIf(begins && !swaps, block_, &step, mine_, range_, x_, y_);
    }
    if (step.header.kind > StepKind::kWrite) {
      RunItemStep<kType, kReproducible>(OneItem{block_, mine_}, step, group());
    } else if (kPaired && !kRotating && step.header.operand == 1) {
      RunTileStep(step, first_tile, range_, y_, x_);
    } else {
      RunTileStep(step, first_tile, range_, x_, y_);
      if constexpr (kWide) RunTileStep(step, false, NextRange(), y_, x_);
    }
  }

  BLASD_DEVICE void RunTileStep(BoundStep& step, bool first_tile, const TileRange<kType>& range,
                                Operand& operand, const Operand& other) const {
    const StepHeader& header = step.header;
    if (header.kind == StepKind::kAccumulate) {
      const Accumulation accumulation(block_, step, header.reductions, range,
                                      LaneTotals<kReproducible>{first_tile});
      accumulation.Of(operand.tile, Magnitudes(operand.tile, range, operand.lower_bound), mine_);
      if constexpr (kPaired) accumulation.OfProducts(other.tile, operand.tile);
      return;
    }
    const Number alpha = block_.ReadFirst(step, mine_);
    const bool changes =
        !(kRotating && ChangesBoth(header.op)) && !ChangesNothing(header.op, alpha);
    // With one tile, a copy only changes where the tile is stored.
    if (changes && (kPaired || header.op == Op::kScal)) {
      const Op op = kPaired ? header.op : Op::kScal;
      // For 64-bit data, ForEachFactor is a loop. With axpy in it, the compiler would keep parts of
      // its products from turn to turn, in registers that c128 does not have.
      if (kType == DType::kC128 && op != Op::kScal) {
        Write(op, alpha, header.complex_inputs, other, operand, range);
      } else {
        ForEachFactor<E>(alpha, header.extended, [&](Number factor) {
          Write(op, factor, header.complex_inputs, other, operand, range);
        });
      }
    }
    if (header.stores && (changes || header.rewrites)) {
      const int64_t inc = Inc(header.operand);
      operand.tile.Store({ItemAddress(header.operand) + range.Position(0) * inc, inc}, range);
    }
  }

  static BLASD_DEVICE void Write(Op op, Number alpha, bool complex_alpha, const Operand& x,
                                 Operand& y, const TileRange<kType>& range) {
    T& tile = y.tile;
    if (op == Op::kCopy) {
      tile = x.tile;
      y.lower_bound = x.lower_bound;
      return;
    }
    if constexpr (!E::kComplex) alpha.im = 0;
    VisitAlpha<E>(alpha, complex_alpha, [&](auto factor, bool in_f64) {
      if (op == Op::kScal) {
        tile.SetEach([&](int k) { return Times(factor, tile.Get(k)); });
      } else {
        tile.SetEach([&](int k) { return TimesPlus(factor, x.tile.Get(k), tile.Get(k)); });
      }
      if constexpr (std::is_floating_point_v<decltype(factor)>) {
        y.lower_bound = op == Op::kScal ? Magnitudes<T>::ScaledBound(y.lower_bound, factor)
                                        : Magnitudes<T>::LowerBoundOf(tile);
      } else {
        y.lower_bound = Magnitudes<T>::LowerBoundOf(tile);
      }
      // Padding times NaN or Inf is not zero.
      if (in_f64 && !(IsFinite(alpha.re) && IsFinite(alpha.im))) tile.Trim(range);
    });
  }

  const Block& block_;
  uint32_t unit_;
  ThreadItem mine_;
  TileRange<kType> range_;
  Operand x_;
  Operand y_;         // In a kWide kernel, the item's second tile.
  int operand_in_x_;  // Only for a kRotating kernel.
};

}  // namespace blasd::kernels
