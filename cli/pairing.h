// Which vectors of x go with which of y, in a graph file.
#pragma once

#include "absl/status/status.h"
#include "cli/graph_inputs.h"

namespace blasd::cli {

// Refuses what would pair only by accident of order or size: tensors of different names, chosen
// among several, and tensors of different shapes. Then, if one side is a single vector that is only
// read, repeats it for each vector of the other.
absl::Status PairUp(GraphInputs::Chosen& x, GraphInputs::Chosen& y, bool writes_y);

}  // namespace blasd::cli
