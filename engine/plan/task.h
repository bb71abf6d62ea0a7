// The planner's first phase: what must be done, and what must come before what.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "blasd/outcome.h"
#include "engine/graph/graph.h"

namespace blasd::engine {

inline constexpr int kNone = -1;

// Something that a pass can read: a batch, or a node's value or partials as one vector.
struct Source {
  ValidBatch pieces;
  int value = kNone;  // The node whose value is read, or kNone for a batch.
  int64_t bytes = 0;  // In buffers, counting a repeated vector once.
  bool wide = false;  // Some of it is 64-bit data.

  bool holds_partials() const { return !pieces.empty() && IsPartial(pieces.front().type); }
};

// A node, or an output, or a check that must precede any write, or a node that is a tally.
struct Task {
  enum class Kind : uint8_t { kNode, kOutput, kCheck, kTally };

  Kind kind = Kind::kNode;
  int index = 0;  // Of the output, or else of the node.
  int64_t items = 0;
  std::array<int, 2> sources = {kNone, kNone};  // x and y. A load has none: it needs no tile.
  bool writes = false;                          // To target().
  bool writes_both = false;                     // To x as well.

  // Indices into TaskList::checks.
  std::array<int, 2> before = {kNone, kNone};  // Of x and y.
  int after = kNone;                           // Of what a write or an output has stored.
  int after_x = kNone;                         // Of x, where both are written.
  int if_unchanged = kNone;  // An earlier check that `after` equals if the write changes nothing.
  int guard = kNone;         // An index into TaskList::guards.
  std::optional<int> stage;
  std::vector<int> merges;  // For the reduction of a joined list, the nodes that merge it.

  // Earlier tasks.
  std::vector<int> operands;  // Whose numbers it takes, item by item.
  std::vector<int> follows;   // That use the same tiles, so that they may share its pass.
  std::vector<int> waits;     // That must be in an earlier pass.

  bool is_node() const { return kind == Kind::kNode || kind == Kind::kTally; }
  bool WritesTo(int side) const {
    return writes && sources[side] != kNone && (writes_both || side == 1 || sources[1] == kNone);
  }
  bool has_tiles() const { return sources[0] != kNone; }
  int target() const { return sources[1] != kNone ? sources[1] : sources[0]; }
};

// What a check looks at.
struct Check {
  Finding subject;  // Without its figures.
  int batch = kNoBatch;
  int stage = 0;
  int counter = 0;  // Which of the program's holds its figures.
};

struct TaskList {
  std::vector<Source> sources;  // The graph's batches come first.
  std::vector<Task> tasks;      // In an order that has the graph's meaning.
  std::vector<Check> checks;
  std::vector<int> origins;       // For each node, the one that computes its value: mostly itself.
  std::vector<uint32_t> numbers;  // For each node, the one that the user knows it as. See recut.h.
  std::vector<uint32_t> dropped;

  // The nodes whose input can only be validated by reading it: a merge of stored partials, and a
  // load of i64. Each counts what it refuses, in a counter that follows those of the checks.
  std::vector<uint32_t> guards;
  int first_stage = 0;  // Of all tasks but the guards. If it is 1, a guard that fails stops them.

  // The nodes that count the zeros of a value, only for the reply. The pass that makes the value
  // adds them to a counter, which follows those of the guards, so they need no pass of their own.
  std::vector<uint32_t> tallies;

  // For each node, whether its value is an extended number (kernels/extended.h).
  std::vector<bool> extended;

  int CounterOfGuard(int guard) const {
    return guard == kNone ? kNone : static_cast<int>(checks.size()) + guard;
  }
  // kNone if the node is not a tally.
  int CounterOfTally(uint32_t node) const;
};

// The type in which a node's value is held between steps: f64, or c128 if it takes two words.
DType HeldType(const Graph& graph, const TaskList& list, int node);

// Whether argument `position` of the node is read with its extended range, if it has one.
bool TakesExtended(const TaskList& list, const Node& node, size_t position);

// Whether it is a dot product that does not mind which operand is which: all but a conjugated one.
bool IsSymmetric(const Node& node);

TaskList ListTasks(const Graph& graph);

}  // namespace blasd::engine
