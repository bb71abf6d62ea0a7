// What a graph's outputs must satisfy: their names, their types and their destinations.
#pragma once

#include <span>

#include "absl/status/status.h"
#include "blasd/graph_spec.h"
#include "engine/graph/graph_builder.h"

namespace blasd::engine {

// Validates the outputs and adds them to a graph that has all its nodes.
absl::Status AddOutputs(std::span<const OutputSpec> specs, GraphBuilder& builder);

}  // namespace blasd::engine
