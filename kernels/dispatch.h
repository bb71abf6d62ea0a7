// Turns an operation or a type that is known at run time into one that is known at compile time.
//
// Device code cannot index kOps or kTypes, so all of this is worked out from them while compiling.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "blasd/dtype.h"
#include "blasd/operation.h"
#include "kernels/shared.h"

namespace blasd::kernels {

// For a static_assert in the last branch of an `if constexpr`, which only a missing case reaches.
template <auto>
inline constexpr bool kHandled = false;

template <DType kType>
using TypeTag = std::integral_constant<DType, kType>;
template <Op kOp>
using OpTag = std::integral_constant<Op, kOp>;

template <size_t kIndex>
inline constexpr DType kElementTypeAt = kElementTypes[kIndex];
inline constexpr size_t kElementTypeCount = kElementTypes.size();

// Calls `visit` with the TypeTag of `type`, which is one of kElementTypes.
template <size_t kIndex = 0, typename Visitor>
BLASD_SHARED auto VisitType(DType type, Visitor&& visit) {
  if constexpr (kIndex + 1 < kElementTypeCount) {
    if (type != kElementTypeAt<kIndex>) return VisitType<kIndex + 1>(type, visit);
  }
  return visit(TypeTag<kElementTypeAt<kIndex>>{});
}

// A set of operations, with a bit for each.
using OpSet = uint64_t;
static_assert(kOpCount <= 64);

template <typename Predicate>
constexpr OpSet OpsWhere(Predicate holds) {
  OpSet set = 0;
  for (const OpInfo& row : kOps) {
    if (holds(row)) set |= OpSet{1} << static_cast<int>(row.op);
  }
  return set;
}

constexpr Op FirstOf(OpSet set) {
  int index = 0;
  while ((set >> index & 1) == 0) ++index;
  return static_cast<Op>(index);
}

template <OpSet kSet>
inline constexpr Op kFirstOf = FirstOf(kSet);

// Calls `visit` with the OpTag of `op`, which is in `kSet`.
template <OpSet kSet, typename Visitor>
BLASD_SHARED auto VisitOp(Op op, Visitor&& visit) {
  constexpr OpSet kRest = kSet & (kSet - 1);
  if constexpr (kRest != 0) {
    if (op != kFirstOf<kSet>) return VisitOp<kRest>(op, visit);
  }
  return visit(OpTag<kFirstOf<kSet>>{});
}

inline constexpr OpSet kArithmetic =
    OpsWhere([](const OpInfo& row) { return row.kind == OpKind::kArithmetic; });
inline constexpr OpSet kComplexArithmetic =
    kArithmetic & OpsWhere([](const OpInfo& row) { return !row.reals_only; });

// A set of reductions fits in one register, with a bit to spare for the numerics check.
using ReductionSet = uint32_t;

inline constexpr int kReductionCount = [] {
  int count = 0;
  while (IsReduction(kOps[count].op)) ++count;
  return count;
}();
inline constexpr ReductionSet kAllReductions = (ReductionSet{1} << kReductionCount) - 1;
inline constexpr ReductionSet kCheckBit = ReductionSet{1} << kReductionCount;
static_assert(kAllReductions == OpsWhere([](const OpInfo& row) { return IsReduction(row.op); }),
              "The reductions must come first in Op.");

constexpr ReductionSet BitOf(Op reduction) {
  return ReductionSet{1} << static_cast<int>(reduction);
}
constexpr bool IsIn(Op reduction, ReductionSet set) { return (BitOf(reduction) & set) != 0; }

constexpr ReductionSet ReductionsWith(Accumulator accumulator) {
  return kAllReductions &
         OpsWhere([accumulator](const OpInfo& row) { return row.accumulator == accumulator; });
}
constexpr ReductionSet ReductionsThat(Yields yields) {
  return kAllReductions & OpsWhere([yields](const OpInfo& row) { return row.yields == yields; });
}

template <Accumulator... kAccumulators>
inline constexpr ReductionSet kReductionsWith = (ReductionsWith(kAccumulators) | ...);
template <Yields kYields>
inline constexpr ReductionSet kReductionsThat = ReductionsThat(kYields);

}  // namespace blasd::kernels
