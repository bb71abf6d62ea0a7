// Shares out the words of shared memory in which a pass keeps its states and values.
#pragma once

#include <cstdint>
#include <map>

#include "engine/graph/graph.h"
#include "engine/plan/fuse.h"
#include "engine/plan/task.h"

namespace blasd::engine {

struct Words {
  std::map<int, uint8_t> of_node;
  int state_words = 0;  // The first ones, in which reductions accumulate from tile to tile.
  int count = 0;
};

// A value's words are reused after its last use in the pass.
Words AssignWords(const Graph& graph, const TaskList& list, const Pass& pass);

}  // namespace blasd::engine
