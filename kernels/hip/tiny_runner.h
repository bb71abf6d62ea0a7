// Runs a pass over items that are too short to fill a tile.
//
// A block copies a unit to shared memory, where each thread has whole items to itself. It runs each
// step on all of those before the next, so that it decodes a step once for several items.
#pragma once

#include <cstdint>

#include "kernels/geometry.h"
#include "kernels/hip/accumulate.h"
#include "kernels/hip/block.h"
#include "kernels/hip/device.h"
#include "kernels/hip/item_steps.h"
#include "kernels/hip/tiny_items.h"
#include "kernels/hip/tiny_reductions.h"
#include "kernels/hip/totals.h"
#include "kernels/tiny_layout.h"
#include "kernels/write.h"

namespace blasd::kernels {

template <DType kType>
class TinyRunner {
 public:
  static constexpr bool kSeveral = true;  // As item_steps.h asks.

  static BLASD_DEVICE void Bind(BlockState& state) { TinyItems<kType>::Bind(state); }
  static BLASD_DEVICE void Prepare(const Block& /*block*/) {}

  // Runs the unit, and gives the next.
  static BLASD_DEVICE uint32_t Take(const Block& block, uint32_t unit) {
    TinyRunner(block, unit).Run();
    return unit + 1;
  }

  // Calls `use(block, item)` for each of the thread's items, with a Block that has that item's
  // words.
  template <typename Use>
  BLASD_DEVICE void ForEach(Use use) const {
    ForEachIndex([&](const Block& block, int index) { use(block, ItemAt(index)); });
  }

 private:
  using E = Element<kType>;
  using Item = TinyItem<kType>;

  BLASD_DEVICE TinyRunner(const Block& block, uint32_t unit)
      : block_(block),
        first_((unit - piece().first_unit) * piece().items_per_unit()),
        count_(static_cast<int>(Least<int64_t>(piece().count - first_, piece().items_per_unit()))) {
  }

  BLASD_DEVICE const TiledPiece& piece() const { return block_.piece(); }
  BLASD_DEVICE ThreadItem ItemAt(int index) const { return {first_ + index, true, true}; }

  BLASD_DEVICE TinyItems<kType> Operand(int operand) const { return {block_, operand}; }

  template <typename Use>
  BLASD_DEVICE void ForEachIndex(Use use) const {
    Block block = block_;
    const int words = block_.params().words;
    int index = static_cast<int>(threadIdx.x);
    BLASD_DO_NOT_UNROLL
    do {
      use(block, index);
      block.SkipWords(words);
      index += kBlockThreads;
    } while (index < count_);
  }

  BLASD_DEVICE void Run() const {
    const LaunchParams& params = block_.params();
    if (!params.paired || params.loads[0]) Operand(0).Load(first_, count_);
    if (params.paired && params.loads[1]) Operand(1).Load(first_, count_);
    AwaitCopiesToShared();
    __syncthreads();
    if (static_cast<int>(threadIdx.x) < count_) RunSteps();
    __syncthreads();
    if (!params.stores[0] && !params.stores[1]) return;
    if (params.stores[0]) Operand(0).Store(first_, count_);
    if (params.stores[1]) Operand(1).Store(first_, count_);
    __syncthreads();
  }

  // For a thread that has an item.
  BLASD_DEVICE void RunSteps() const {
    const bool finished = block_.params().one_word_results;
    BoundStep* step = block_.state().steps;
    BLASD_DO_NOT_UNROLL
    for (const BoundStep* end = step + block_.params().steps; step != end; ++step) {
      const StepKind kind = step->header.kind;
      if (kind == StepKind::kFinish && finished) continue;
      if (kind > StepKind::kWrite) {
        RunItemStep<kType>(*this, *step, LaneGroup(0, 0));
      } else if (kind == StepKind::kAccumulate) {
        Accumulate(*step, TinyTotals{finished});
      } else {
        Write(*step);
      }
    }
  }

  BLASD_DEVICE void Accumulate(BoundStep& step, TinyTotals totals) const {
    const int operand = step.header.operand;
    const ReductionSet asked = step.header.reductions;
    const TinyItems<kType> items = Operand(operand);
    if (asked == kCheckBit) return Check(step, items);
    if ((asked & ~kOfProducts) != 0) {
      ForEachIndex([&](const Block& block, int index) {
        const Item item = items[index];
        Accumulation(block, step, asked, item, totals)
            .Of(item, TinyMagnitudes(item, asked), ItemAt(index));
      });
    }
    if ((asked & kOfProducts) == 0) return;
    const TinyItems<kType> others = Operand(1 - operand);
    ForEachIndex([&](const Block& block, int index) {
      const Item item = items[index];
      Accumulation(block, step, asked, item, totals).OfProducts(others[index], item);
    });
  }

  BLASD_DEVICE void Check(BoundStep& step, const TinyItems<kType>& items) const {
    if (piece().strides[step.header.operand].stride == 0) {
      // One thread checks a query on behalf of all the piece's items.
      if (first_ != 0 || threadIdx.x != 0) return;
      return block_.CountRepeated(step, TinyMagnitudes(items[0], kCheckBit).CountClasses());
    }
    ForEachIndex([&](const Block& block, int index) {
      const Item item = items[index];
      Accumulation(block, step, kCheckBit, item, TinyTotals{})
          .AddCommon(TinyMagnitudes(item, kCheckBit), ItemAt(index));
    });
  }

  BLASD_DEVICE void Write(const BoundStep& step) const {
    const StepHeader& header = step.header;
    const Op op = header.op;
    const TinyItems<kType> targets = Operand(header.operand);
    const TinyItems<kType> sources = Operand(op == Op::kScal ? header.operand : 1 - header.operand);
    ForEachIndex([&](const Block& block, int index) {
      const Item y = targets[index];
      const Item x = sources[index];
      if (op == Op::kCopy) return y.CopyFrom(x);
      const Number alpha = block.ReadFirst(step, ItemAt(index));
      if (ChangesNothing(op, alpha)) return;
      ForEachFactor<E>(alpha, header.extended, [&](Number each) {
        if constexpr (!E::kComplex) each.im = 0;
        VisitAlpha<E>(each, header.complex_inputs, [&](auto factor, bool /*in_f64*/) {
          if (op == Op::kScal) {
            y.SetEach(y, [&](auto old, auto) { return Times(factor, old); });
          } else {
            y.SetEach(x, [&](auto old, auto added) { return TimesPlus(factor, added, old); });
          }
        });
      });
    });
  }

  const Block& block_;
  int64_t first_;  // The unit's first item, in its piece.
  int count_;
};

}  // namespace blasd::kernels
