// Tells the infinite results that overflowed from those that the data's own Inf caused.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "blasd/graph_spec.h"
#include "cli/workspace.h"

namespace blasd::cli {

// How many results of `reduction` are Inf and come from a vector that holds a NaN or an Inf. It
// reads the vectors again, and their increments must be positive.
absl::StatusOr<int64_t> CountInfOfBadVectors(Workspace& workspace, const stream::Operands& operands,
                                             const NodeSpec& reduction);

}  // namespace blasd::cli
