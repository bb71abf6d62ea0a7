// How a graph file names the operations of kOps.
#pragma once

#include "absl/status/statusor.h"
#include "blasd/operation.h"
#include "cli/json_field.h"

namespace blasd::cli {

// The operation of a node, whose fields must be those that the operation takes.
//
// "op" is the name in kOps, less any ending "_value" or "_magnitude". Where that leaves two
// reductions with one name, as with argmax, "by" gives the ending. Where it leaves a reduction and
// arithmetic, as with max, the node is the reduction if it has an "x".
absl::StatusOr<Op> ParseOp(const JsonField& node);

}  // namespace blasd::cli
