#include "kernels/cpu/group.h"

#include <algorithm>

namespace blasd::kernels::cpu {

void Count(const Census& census, int64_t first_index, Tally& tally) {
  tally.nan += census.nan;
  tally.inf += census.inf;
  tally.zero += census.zero;
  tally.subnormal += census.subnormal;
  if (!census.nonfinite()) return;
  tally.first_inverted =
      std::max(tally.first_inverted, ~static_cast<uint64_t>(first_index + census.first_nonfinite));
}

Numbers Group::Read(const Ref& ref) const {
  static constexpr double kNothing = 0;
  const auto bytes = [](const auto& object) { return reinterpret_cast<const std::byte*>(&object); };
  const int64_t complex = ref.type == DType::kC128 ? 1 : 0;
  switch (ref.kind) {
    case Ref::Kind::kScalar:
      return {bytes(table_.scalars[ref.index]), 0, sizeof(double)};
    case Ref::Kind::kWord:
      return {bytes(words_[ref.index]), sizeof(double), complex * int64_t{sizeof(WordRow)}};
    case Ref::Kind::kMemory:
      return {table_.address(ref, first_item_), ref.stride, complex * int64_t{sizeof(double)}};
    default:
      return {bytes(kNothing), 0, 0};
  }
}

// Finds the step's operation from kOp on, so that each has a loop of its own.
template <Op kOp>
void Group::ComputeReals(const Step& step) {
  if constexpr (kOp != Op::kWhere) {
    if (step.op != kOp) return ComputeReals<static_cast<Op>(static_cast<int>(kOp) + 1)>(step);
  }
  const Numbers a = Read(step.refs[0]);
  const Numbers b = Read(step.refs[1]);
  const Numbers c = Read(step.refs[2]);
  const Partials<double> results(words(step.word));
  for (int item = 0, size = size_; item < size; ++item) {
    results.Set(item, ComputeReal(kOp, a.RealAt(item), b.RealAt(item), c.RealAt(item)));
  }
}

void Group::Compute(const Step& step) {
  if (step.op == Op::kLoad) {
    const Ref& from = step.refs[0];
    SetResults(step, [&](int item) {
      return LoadNumber(table_.address(from, first_item_ + item), from.type);
    });
  } else if (step.complex_inputs) {
    const std::array in = {Read(step.refs[0]), Read(step.refs[1]), Read(step.refs[2])};
    SetResults(step, [&](int item) {
      return ComputeComplex(step.op, in[0][item], in[1][item], in[2][item]);
    });
  } else {
    ComputeReals<Op::kAdd>(step);
  }
}

void Group::Emit(const Step& step, Tally& tally) const {
  const Numbers from = Read(step.refs[0]);
  std::byte* const to = table_.address(step.refs[1], first_item_);
  const int64_t stride = step.refs[1].stride;
  const auto emit = [&](auto type) __attribute__((flatten)) {
    for (int item = 0, size = size_; item < size; ++item) {
      const Census census = StoreNumber(from[item], to + item * stride, decltype(type)::value);
      if (census.any()) Count(census, first_item_ + item, tally);
    }
  };
  const DType type = step.refs[1].type;
  if (type == DType::kI32) return emit(TypeTag<DType::kI32>());
  if (type == DType::kI64) return emit(TypeTag<DType::kI64>());
  VisitType(type, emit);
}

}  // namespace blasd::kernels::cpu
