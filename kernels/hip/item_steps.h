// Runs the steps that work on an item's numbers. All of a group's lanes compute each number, so
// none has to wait for another.
#pragma once

#include <cstdint>

#include "kernels/hip/block.h"
#include "kernels/hip/device.h"
#include "kernels/hip/group.h"
#include "kernels/number.h"
#include "kernels/partial.h"
#include "kernels/pass.h"

namespace blasd::kernels {

BLASD_DEVICE void SetResult(const Block& block, const StepHeader& step, Number number) {
  uint64_t* words = block.words(step.word);
  words[0] = BitCast<uint64_t>(number.re);
  if (step.complex_result) words[kBlockThreads] = BitCast<uint64_t>(number.im);
}

// Calls `use` with the merge of the partial results that the group's lanes hold for a kMerge step.
template <DType kType, typename Use>
BLASD_DEVICE void MergeLanes(const Block& block, const StepHeader& step, const Group& group,
                             Use use) {
  uint64_t* words = block.words(step.word);
  VisitPartial<Element<kType>>(step.op, [&](auto empty) {
    use(group.MergeAll(ReadWords<decltype(empty)>(words, kBlockThreads), words));
  });
}

BLASD_DEVICE void RunEmit(const Block& block, BoundStep& step, const Seat& seat) {
  const BoundRef& to = step.refs[1];
  const Number number = block.ReadFirst(step, seat);
  const Census census = StoreNumber(number, block.AddressOf(to, seat), to.type);
  if (!census.any() || step.header.tally == kNoTally) return;
  block.Count(step, census, [&] { return block.segment().first_item + seat.item; });
}

BLASD_DEVICE void RunCompute(const Block& block, const BoundStep& step, const Seat& seat) {
  const StepHeader& header = step.header;
  if (step.plain) {
    *block.words(header.word) = BitCast<uint64_t>(
        ComputeReal(header.op, block.ReadPlain(step.refs[0]), block.ReadPlain(step.refs[1]),
                    block.ReadPlain(step.refs[2])));
  } else if (header.op == Op::kLoad) {
    SetResult(block, header, LoadNumber(block.AddressOf(step.refs[0], seat), step.refs[0].type));
  } else {
    SetResult(block, header,
              Compute(header.op, header.complex_inputs, block.Read(step.refs[0], seat),
                      block.Read(step.refs[1], seat), block.Read(step.refs[2], seat)));
  }
}

// For a step that is not a merge.
BLASD_DEVICE void RunValueStep(const Block& block, BoundStep& step, const Seat& seat) {
  if (step.header.kind == StepKind::kCompute) {
    RunCompute(block, step, seat);
  } else if (seat.leads) {
    RunEmit(block, step, seat);
  }
}

// Every thread of the block must call it.
template <DType kType>
BLASD_DEVICE void RunItemStep(const Block& block, BoundStep& step, const Seat& seat,
                              const Group& group) {
  const StepHeader& header = step.header;
  if (header.kind == StepKind::kMerge) {
    MergeLanes<kType>(block, header, group,
                      [&](auto total) { SetResult(block, header, total.Result(header.op)); });
  } else {
    RunValueStep(block, step, seat);
  }
}

}  // namespace blasd::kernels
