// blasd run --explain.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "cli/graph_file.h"
#include "cli/stream/operands.h"

namespace blasd::cli {

enum class PlanForm : uint8_t { kText, kJson, kGraphviz };

// Prints the plan that a daemon makes of the graph as one job, with the file's names for its nodes.
// It needs no daemon, and so no room for the data.
absl::Status Explain(const GraphFile& graph, const stream::Operands& operands, CheckMode check,
                     PlanForm form);

}  // namespace blasd::cli
