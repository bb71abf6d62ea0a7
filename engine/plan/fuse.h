// The planner's second phase: which tasks share a trip through memory.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "engine/graph/graph.h"
#include "engine/plan/task.h"

namespace blasd::engine {

struct Pass {
  std::vector<int> tasks;  // In the order of the task list.
  int64_t items = 0;
  std::array<int, 2> sources = {kNone, kNone};  // Neither is set in a pass over values alone.
  std::optional<int> stage;
  bool merges = false;  // Its source is partials.
  // If a write takes its alpha from this same pass, the tiles that a lane holds meanwhile.
  int tiles_on_chip = 0;
  std::vector<uint32_t> after;  // The passes that it depends on directly.

  bool on_chip() const { return tiles_on_chip > 0; }
  bool paired() const { return sources[1] != kNone; }
};

// Puts each task in the first pass that can take it. Returns the passes in an order to run them in.
std::vector<Pass> Fuse(const Graph& graph, const TaskList& list);

}  // namespace blasd::engine
