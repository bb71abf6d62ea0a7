// Runs the steps that work on an item's numbers. All of a group's lanes compute each number, so
// none has to wait for another.
#pragma once

#include <cstdint>
#include <type_traits>

#include "kernels/arithmetic.h"
#include "kernels/binned_sum.h"
#include "kernels/extended.h"
#include "kernels/geometry.h"
#include "kernels/hip/block.h"
#include "kernels/hip/device.h"
#include "kernels/hip/lane_group.h"
#include "kernels/number.h"
#include "kernels/partial.h"
#include "kernels/state.h"
#include "kernels/step.h"

namespace blasd::kernels {

// The steps below take `Items`, which has the same members as this. They decode a step outside its
// loop.
struct OneItem {
  static constexpr bool kSeveral = false;

  const Block& block;
  const ThreadItem& mine;

  template <typename Use>
  BLASD_DEVICE void ForEach(Use use) const {
    use(block, mine);
  }

  // What the thread has of an item's state, from `words` on.
  template <typename State>
  BLASD_DEVICE State ReadState(const uint64_t* words) const {
    return ReadWords<State>(words, block.word_stride());
  }
};

BLASD_DEVICE void SetResult(const Block& block, const StepHeader& step, Number number) {
  uint64_t* words = block.words(step.word);
  words[0] = BitCast<uint64_t>(number.re);
  if (step.two_words) words[block.word_stride()] = BitCast<uint64_t>(number.im);
}

// Calls `use(block, item, total)` with the merge of the states that the group's lanes hold for a
// kFinish step. With `kForLeader`, only the lane that leads gets that merge.
template <DType kType, bool kReproducible, bool kForLeader = false, typename Items, typename Use>
BLASD_DEVICE void MergeLanes(const Items& items, const StepHeader& step, const LaneGroup& group,
                             Use use) {
  const int word = step.word;
  VisitState<Element<kType>>(step.op, kReproducible, [&](auto empty) {
    items.ForEach([&](const Block& block, const ThreadItem& mine) {
      uint64_t* words = block.words(word);
      use(block, mine,
          group.MergeAll(items.template ReadState<decltype(empty)>(words), words,
                         !kForLeader || mine.leads));
    });
  });
}

// `emit(block, item)` stores an item's number, and gives its class.
template <typename Items, typename Emit>
BLASD_DEVICE void EmitAndCount(const Items& items, BoundStep& step, Emit emit) {
  items.ForEach([&](const Block& block, const ThreadItem& mine) {
    if (!mine.leads) return;
    const ClassCounts classes = emit(block, mine);
    if (!classes.any() || step.header.check == kNoCheck) return;
    block.Count(step, classes, [&] { return block.piece().first_item + mine.item; });
  });
}

// For a plain step that stores numbers of this type.
template <DType kStored, typename Items>
BLASD_DEVICE void EmitAs(const Items& items, BoundStep& step) {
  const PlainRef from = step.refs[0];
  const BoundRef to = step.refs[1];
  EmitAndCount(items, step, [&](const Block& block, const ThreadItem& mine) {
    return StoreNumber({block.ReadPlain(from), 0}, block.AddressOf(to, mine), kStored);
  });
}

template <bool kReproducible, typename Items>
BLASD_DEVICE void RunEmit(const Items& items, BoundStep& step) {
  const BoundRef& to = step.refs[1];
  if (Items::kSeveral && step.plain && to.kind != Ref::Kind::kNone) {
    if (to.type == DType::kF32) return EmitAs<DType::kF32>(items, step);
    if (to.type == DType::kI64) return EmitAs<DType::kI64>(items, step);
    if (to.type == DType::kF64) return EmitAs<DType::kF64>(items, step);
  }
  EmitAndCount(items, step, [&](const Block& block, const ThreadItem& mine) {
    if (to.type == PartialType(kReproducible)) {
      EmitPartial(block.AddressOf(step.refs[0], mine), kReproducible, step.refs[2].scalar.re,
                  block.AddressOf(to, mine));
      return ClassCounts{};
    }
    const Number number = block.ReadFirst(step, mine);
    return to.kind == Ref::Kind::kNone ? CountIfZero(number)
                                       : StoreNumber(number, block.AddressOf(to, mine), to.type);
  });
}

BLASD_DEVICE Number Load(const Block& block, BoundStep& step, const ThreadItem& mine) {
  const BoundRef& from = step.refs[0];
  const std::byte* address = block.AddressOf(from, mine);
  if (mine.leads && !LoadsExactly(address, from.type)) {
    block.Refuse(step, block.piece().first_item + mine.item);
  }
  return LoadNumber(address, from.type);
}

BLASD_DEVICE Number Compute(const Block& block, const BoundStep& step, const ThreadItem& mine) {
  const Number a = block.Read(step.refs[0], mine);
  const Number b = block.Read(step.refs[1], mine);
  const Number c = block.Read(step.refs[2], mine);
  if (step.header.extended) return DivideOrExtended(a.re, b, c.re);
  if (step.header.complex_inputs) return ComputeComplex(step.header.op, a, b, c);
  return {ComputeReal(step.header.op, a.re, b.re, c.re), 0};
}

template <typename Items>
BLASD_DEVICE void RunCompute(const Items& items, BoundStep& step) {
  const StepHeader& header = step.header;
  if (!step.plain) {
    return items.ForEach([&](const Block& block, const ThreadItem& mine) {
      SetResult(block, header,
                header.op == Op::kLoad ? Load(block, step, mine) : Compute(block, step, mine));
    });
  }
  const PlainRef a = step.refs[0];
  const PlainRef b = step.refs[1];
  const PlainRef c = step.refs[2];
  const int word = header.word;
  VisitOp<kArithmetic>(header.op, [&](auto tag) {
    items.ForEach([&](const Block& block, const ThreadItem& /*mine*/) {
      *block.words(word) = BitCast<uint64_t>(ComputeReal<decltype(tag)::value>(
          block.ReadPlain(a), block.ReadPlain(b), block.ReadPlain(c)));
    });
  });
}

// For a kCompute or a kEmit step.
template <bool kReproducible = false, typename Items>
BLASD_DEVICE void RunValueStep(const Items& items, BoundStep& step) {
  if (step.header.kind == StepKind::kCompute) {
    RunCompute(items, step);
  } else {
    RunEmit<kReproducible>(items, step);
  }
}

// With a group of several lanes, every thread of the block must call it.
template <DType kType, bool kReproducible = false, typename Items>
BLASD_DEVICE void RunItemStep(const Items& items, BoundStep& step, const LaneGroup& group) {
  if (step.header.kind != StepKind::kFinish) return RunValueStep<kReproducible>(items, step);
  // A copy stays in registers from one item to the next.
  const std::conditional_t<Items::kSeveral, StepHeader, const StepHeader&> header = step.header;
  MergeLanes<kType, kReproducible>(
      items, header, group, [&](const Block& block, const ThreadItem& mine, auto total) {
        SetResult(block, header, total.Result(header.op));
        if (step.refs[0].kind == Ref::Kind::kNone || !mine.leads) return;
        StorePartial(header, kReproducible, total,
                     block.params().StartOfPartial(block.piece(), mine.item),
                     block.AddressOf(step.refs[0], mine));
      });
}

}  // namespace blasd::kernels
