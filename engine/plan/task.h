// The planner's first stage: what must be done, and what must come before what.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "blasd/outcome.h"
#include "engine/graph/graph.h"

namespace blasd::engine {

inline constexpr int kNone = -1;

// Something that can be loaded as tiles: a batch, or a value as one vector.
struct Source {
  Grids grids;
  int value = kNone;  // The node, if it is a value.
  int64_t bytes = 0;  // In buffers, counting a repeated vector once.
  bool wide = false;  // Some of it is 64-bit data.
};

// A node, or an output, or a check that must precede any write.
struct Task {
  enum class Kind : uint8_t { kNode, kOutput, kCheck };

  Kind kind = Kind::kNode;
  int index = 0;  // Of the output, or else of the node.
  int64_t items = 0;
  std::array<int, 2> sources = {kNone, kNone};  // x and y. A load has none: it needs no tile.
  bool writes = false;                          // To target().

  // Indices into TaskList::audits.
  std::array<int, 2> before = {kNone, kNone};
  int after = kNone;  // Or of the output.
  int echo = kNone;   // The check that `after` repeats if the write changes nothing.
  std::optional<int> stage;

  // Earlier tasks.
  std::vector<int> operands;  // Whose numbers it takes, item by item.
  std::vector<int> follows;   // That use the same tiles, so that they may share its pass.
  std::vector<int> waits;     // That must be in an earlier pass.

  bool has_tiles() const { return sources[0] != kNone; }
  int target() const { return sources[1] != kNone ? sources[1] : sources[0]; }
};

// What one of the program's tallies counts.
struct Audit {
  Finding subject;  // Without its figures.
  int batch = kNoBatch;
  int stage = 0;
};

struct TaskList {
  std::vector<Source> sources;  // The graph's batches come first.
  std::vector<Task> tasks;      // In an order that has the graph's meaning.
  std::vector<Audit> audits;
  std::vector<int> origins;  // For each node, the one that computes its value: mostly itself.
  std::vector<uint32_t> dropped;
};

// Whether it is a dot product that does not mind which operand is which: all but a conjugated one.
bool IsSymmetric(const Node& node);

TaskList ListTasks(const Graph& graph);

}  // namespace blasd::engine
