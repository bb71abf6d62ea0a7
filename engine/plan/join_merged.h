// Rewrites a graph that reduces many vectors only to merge the results, as a clip does.
#pragma once

#include <optional>

#include "engine/graph/graph.h"

namespace blasd::engine {

// The same graph, with items joined wherever no node or output could tell the difference: first
// each piece's rows, and then the pieces of a list. The reduction of a joined list already has the
// value of its merge, which saves the launches that would finish each piece and merge them. Empty
// if there is nothing to join.
std::optional<Graph> JoinMergedItems(const Graph& graph);

}  // namespace blasd::engine
