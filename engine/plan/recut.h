// Rewrites a graph whose batches cut the same elements in different ways, such as a matrix as one
// vector and as its rows, so that their nodes can share a pass.
#pragma once

#include <optional>
#include <vector>

#include "engine/graph/graph.h"
#include "engine/plan/task.h"

namespace blasd::engine {

struct Recut {
  Graph graph;    // It has the same buffers, scalars and outputs, and gives the same results.
  TaskList list;  // Its tasks. Nodes are shown to users under the numbers of the original's.
  std::vector<Check> checks;  // The original's, each with the counter that now holds its figures.
};

// Moves the nodes that do not depend on the cut to the cut of those that do. Those are the writes
// with one alpha, and the reductions of a single item, which become merges of the new items'.
// `list` is the graph's. Empty if no node moves, or if the checks would then see different data.
std::optional<Recut> RecutGraph(const Graph& graph, const TaskList& list);

}  // namespace blasd::engine
