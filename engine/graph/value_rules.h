// The types and counts of values.
#pragma once

#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/graph/graph.h"

namespace blasd::engine {

// The narrowest of f32, f64, c64 and c128 that holds both types.
DType Widest(DType a, DType b);

// The default output type of reduction `op` over elements of `type`.
DType ReductionType(Op op, DType type);

// An error names the operand at fault.
absl::StatusOr<ValueShape> ArithmeticShape(Op op, std::span<const Argument> arguments);

// Whether a value of default type `value`, none of whose integers exceeds `largest`, may be given
// out as `type`.
absl::Status CheckOutputType(DType value, int64_t largest, DType type);

// INVALID_VALUE if the constant has a minimum, and is not a real number that reaches it.
absl::Status CheckMinimum(const Constant& constant);

}  // namespace blasd::engine
