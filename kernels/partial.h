// What a blasd::Partial holds, and how a state goes into one and comes out of one.
//
// A partial always has the state that f64 elements would have, so any partials of one reduction can
// be merged, whatever types and devices they came from.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "blasd/dtype.h"
#include "blasd/limits.h"
#include "kernels/shared.h"
#include "kernels/state.h"
#include "kernels/step.h"

namespace blasd::kernels {

// A merge keeps the states of this type's reductions. They have room for those of any other.
inline constexpr DType kMergeType = DType::kC128;

struct PartialRecord {
  static constexpr int kStateWords = 4;

  uint64_t tag;    // From TagOf. With a tag of zero, the record stands for no elements.
  uint64_t start;  // The position of its part in the whole vector.
  uint64_t state[kStateWords];
};
static_assert(sizeof(PartialRecord) == sizeof(Partial));

// "blasd" in ASCII, the version of the layout, the reduction, and whether its result is complex.
BLASD_SHARED uint64_t TagOf(const StepHeader& step, bool complex) {
  constexpr uint64_t kFormat = 0x626c617364'01;
  return kFormat << 16 | uint64_t{step.wire} << 8 | (complex ? 1 : 0);
}

// Each of these gives the state of the same elements as f64. One that is wide already stays.
template <typename State>
BLASD_SHARED State Widened(Op /*op*/, const State& state) {
  return state;
}

BLASD_SHARED CompensatedSum Widened(Op /*op*/, const PlainSum& state) { return {state.sum, 0}; }

BLASD_SHARED ComplexSum<double> Widened(Op op, const ComplexSum<float>& state) {
  return {Widened(op, state.re), Widened(op, state.im)};
}

BLASD_SHARED Squares<double> Widened(Op op, const Squares<float>& state) {
  // A sum of zero must not impose its scale on the tiny elements of another part.
  if (state.squares.sum == 0) return {};
  return {Widened(op, state.squares), 1};
}

BLASD_SHARED Extreme<double> Widened(Op op, const Extreme<float>& state) {
  using Wide = Extreme<double>;
  if (state.position == Wide::kNowhere || op == Op::kFirstNonfinite) {
    return {state.rank, state.position};
  }
  const bool smallest = SeeksSmallest(op);
  return {SeeksByValue(op) ? Wide::RankOfValue(smallest, state.Value(smallest))
                           : Wide::RankOfKey(smallest, Wide::KeyOf(state.Magnitude(smallest))),
          state.position};
}

// For a kFinish step.
template <typename State>
BLASD_SHARED void StorePartial(const StepHeader& step, const State& state, int64_t start,
                               std::byte* address) {
  const auto wide = Widened(step.op, state);
  PartialRecord record = {TagOf(step, step.complex_result), static_cast<uint64_t>(start), {}};
  static_assert(sizeof(wide) <= sizeof(record.state));
  __builtin_memcpy(record.state, &wide, sizeof(wide));
  *reinterpret_cast<PartialRecord*>(address) = record;
}

// Gives out a partial as the part of a vector that begins at `start`.
BLASD_SHARED void EmitPartial(const std::byte* from, double start, std::byte* to) {
  auto& record = *reinterpret_cast<PartialRecord*>(to);
  record = *reinterpret_cast<const PartialRecord*>(from);
  record.start = static_cast<uint64_t>(start);
}

// Merges the partial at `address` into `total`, for a kMerge step. Returns false, with nothing
// merged, if the bytes are not a partial that the step can take.
template <typename State>
BLASD_SHARED bool MergePartial(const StepHeader& step, const std::byte* address, State& total) {
  const PartialRecord record = *reinterpret_cast<const PartialRecord*>(address);
  if (record.tag == 0) {
    uint64_t bits = record.start;
    for (const uint64_t word : record.state) bits |= word;
    return bits == 0;
  }
  // A real sum is also a complex one, whose imaginary words are zero.
  if (record.tag != TagOf(step, false) && record.tag != TagOf(step, step.complex_result)) {
    return false;
  }
  State state;
  __builtin_memcpy(static_cast<void*>(&state), record.state, sizeof(state));
  if constexpr (std::is_same_v<State, Extreme<double>>) {
    if (state.position == State::kNowhere) return true;
    const auto position = static_cast<uint64_t>(state.position);
    constexpr auto kLimit = static_cast<uint64_t>(kMaxExactInteger);
    if (position >= kLimit || record.start >= kLimit - position) return false;
    state.position = static_cast<int64_t>(record.start + position);
  }
  total.Merge(state);
  return true;
}

}  // namespace blasd::kernels
