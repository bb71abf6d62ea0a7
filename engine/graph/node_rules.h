// What a node must satisfy: which fields its operation takes, and of which types.
#pragma once

#include "absl/status/status.h"
#include "blasd/graph_spec.h"
#include "engine/graph/graph_builder.h"

namespace blasd::engine {

// Validates the node and adds it to the graph. An error names a field of `spec`.
absl::Status AddNode(const NodeSpec& spec, GraphBuilder& builder);

}  // namespace blasd::engine
