#include "engine/plan/task.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "engine/plan/footprint.h"

namespace blasd::engine {
namespace {

// Memory that a task touches: a batch, or a destination.
struct Access {
  int footprint;
  bool writes;
  bool in_tile;  // Through a tile that always matches memory, so that tasks may share it.
};

std::vector<bool> FindLiveNodes(const Graph& graph) {
  std::vector<bool> live(graph.nodes.size());
  for (const GraphOutput& output : graph.outputs) live[output.node] = true;
  for (size_t i = graph.nodes.size(); i-- > 0;) {
    if (IsWrite(graph.nodes[i].op)) live[i] = true;
    for (const Argument& argument : graph.nodes[i].arguments) {
      if (live[i] && argument.is_node) live[argument.index] = true;
    }
  }
  return live;
}

bool IsGuarded(const Graph& graph, const Node& node) {
  if (node.op == Op::kLoad) return graph.batches[node.x].front().type == DType::kI64;
  return node.merges && node.x != kNoBatch;
}

bool CanBeTally(const Graph& graph, uint32_t index) {
  const Node& node = graph.nodes[index];
  if (node.op != Op::kCountZero || node.x != kNoBatch || node.merges ||
      !node.arguments[0].is_node || node.arguments[0].shape.count < 2) {
    return false;
  }
  const auto takes_it = [&](const Argument& each) { return each.is_node && each.index == index; };
  const auto needs_a_value = [&](const GraphOutput& output) {
    return output.node == index && (output.destination || output.type != DType::kI64);
  };
  return std::ranges::none_of(graph.outputs, needs_a_value) &&
         std::ranges::none_of(graph.nodes, [&](const Node& user) {
           return std::ranges::any_of(user.arguments, takes_it);
         });
}

// Only a norm of 64-bit data can leave the range of f64, and a quotient of one.
bool CanBeExtended(const Node& node) {
  return node.op == Op::kDivideOr || (node.op == Op::kNrm2 && IsWide(node.shape.type));
}

class TaskLister {
 public:
  explicit TaskLister(const Graph& graph)
      : graph_(graph),
        task_of_node_(graph.nodes.size(), kNone),
        seen_(graph.batches.size()),
        latest_check_(graph.batches.size(), kNone) {
    for (const ValidBatch& pieces : graph.batches) {
      AddSource(pieces, kNone);
      footprints_.emplace_back(pieces);
    }
    for (const GraphOutput& output : graph.outputs) {
      footprints_.emplace_back(output.destination ? ValidBatch{*output.destination} : ValidBatch{});
    }
  }

  TaskList Run() && {
    const std::vector<bool> live = FindLiveNodes(graph_);
    std::vector<int> nodes;
    for (uint32_t i = 0; i < graph_.nodes.size(); ++i) {
      list_.origins.push_back(static_cast<int>(i));
      list_.numbers.push_back(i);
      if (!live[i]) list_.dropped.push_back(i);
      if (live[i] && HasWork(graph_.nodes[i])) nodes.push_back(static_cast<int>(i));
    }
    const bool writes =
        std::ranges::any_of(nodes, [&](int i) { return IsWrite(graph_.nodes[i].op); }) ||
        std::ranges::any_of(graph_.outputs,
                            [](const auto& output) { return output.destination.has_value(); });
    if (writes) AddGuardsFirst(nodes);
    staged_ = writes && graph_.check == CheckMode::kFail;
    if (staged_) CheckInputsFirst(nodes);

    std::vector<int> late_outputs;
    for (const int node : nodes) {
      if (CanBeTally(graph_, node)) {
        AddTally(node);
        continue;
      }
      if (task_of_node_[node] == kNone) AddNode(node);
      for (int i = 0; std::cmp_less(i, graph_.outputs.size()); ++i) {
        if (std::cmp_not_equal(graph_.outputs[i].node, node)) continue;
        if (CanBeGivenAtOnce(i)) {
          AddOutput(i);
        } else {
          late_outputs.push_back(i);
        }
      }
    }
    BeginStage();
    for (const int output : late_outputs) AddOutput(output);
    std::ranges::sort(list_.dropped);
    MarkExtended(nodes);
    return std::move(list_);
  }

 private:
  bool HasWork(const Node& node) const {
    return IsWrite(node.op) ? !footprints_[node.x].empty() : node.shape.count > 0;
  }

  int AddSource(ValidBatch pieces, int value) {
    int64_t bytes = 0;
    for (const ValidPiece& piece : pieces) {
      bytes += (piece.inc == 0 ? 1 : piece.n) * (piece.stride == 0 ? 1 : piece.count) *
               SizeOf(piece.type);
    }
    const bool wide = std::ranges::any_of(pieces, IsWide, &ValidPiece::type);
    list_.sources.push_back({std::move(pieces), value, value == kNone ? bytes : 0, wide});
    return static_cast<int>(list_.sources.size() - 1);
  }

  int SourceOfValue(const Argument& argument, bool partials) {
    const int node = list_.origins[argument.index];
    const auto [entry, is_new] = source_of_value_.try_emplace({node, partials});
    if (is_new) {
      const DType number = IsComplex(argument.shape.type) ? DType::kC128 : DType::kF64;
      entry->second = AddSource({{.type = partials ? PartialType(graph_.reproducible) : number,
                                  .n = argument.shape.count}},
                                node);
    }
    return entry->second;
  }

  // An extended number (kernels/extended.h) takes two words, so a value is one only if a node uses
  // its range.
  void MarkExtended(const std::vector<int>& nodes) {
    list_.extended.resize(graph_.nodes.size());
    for (const int index : nodes) {
      const Node& node = graph_.nodes[index];
      for (size_t i = 0; i < node.arguments.size(); ++i) {
        if (!node.arguments[i].is_node || !TakesExtended(list_, node, i)) continue;
        const int origin = list_.origins[node.arguments[i].index];
        if (CanBeExtended(graph_.nodes[origin])) list_.extended[origin] = true;
      }
    }
    for (Source& source : list_.sources) {
      if (source.value != kNone && list_.extended[source.value] && !source.holds_partials()) {
        source.pieces.front().inc = 2;
      }
    }
  }

  int DestinationFootprint(int output) const {
    return static_cast<int>(graph_.batches.size()) + output;
  }

  bool MayOverlap(int a, int b) {
    const auto [entry, is_new] = overlaps_.try_emplace(std::minmax(a, b));
    if (is_new) entry->second = footprints_[a].MayOverlap(footprints_[b]);
    return entry->second;
  }

  // Outputs are stored after the last node. One whose destination no node uses can be stored as
  // soon as its value is known, since nothing can tell the difference.
  bool CanBeGivenAtOnce(int output) {
    if (staged_) return false;
    for (int batch = 0; std::cmp_less(batch, graph_.batches.size()); ++batch) {
      if (MayOverlap(batch, DestinationFootprint(output))) return false;
    }
    return true;
  }

  int AddCheck(Finding subject, int batch) {
    if (graph_.check == CheckMode::kOff) return kNone;
    const auto check = static_cast<int>(list_.checks.size());
    list_.checks.push_back({std::move(subject), batch, stage_, check});
    if (batch != kNoBatch) latest_check_[batch] = check;
    return check;
  }

  // The operands that a node reads, and that no node before it has used.
  std::vector<std::pair<int, int>> UncheckedInputs(const Node& node) const {
    std::vector<std::pair<int, int>> inputs;
    const std::array batches = {node.x,
                                node.op == Op::kCopy || node.y == node.x ? kNoBatch : node.y};
    for (int side = 0; side < 2 && node.op != Op::kLoad && !node.merges; ++side) {
      const int batch = batches[side];
      if (batch != kNoBatch && !seen_[batch] && !footprints_[batch].empty()) {
        inputs.emplace_back(side, batch);
      }
    }
    return inputs;
  }

  int CheckInput(int node, int side, int batch) {
    seen_[batch] = true;
    return AddCheck({.node = static_cast<uint32_t>(node), .operand = side == 0 ? "x" : "y"}, batch);
  }

  // No node can write a guard's input, so the guards may run before all other nodes.
  void AddGuardsFirst(const std::vector<int>& nodes) {
    for (const int node : nodes) {
      if (!IsGuarded(graph_, graph_.nodes[node])) continue;
      AddNode(node);
      list_.tasks.back().stage = 0;
      guard_tasks_.push_back(task_of_node_[node]);
    }
    if (!guard_tasks_.empty()) stage_ = list_.first_stage = 1;
  }

  // What a copy has filled is no input. A batch that only overlaps it still is.
  void CheckInputsFirst(const std::vector<int>& nodes) {
    for (const int index : nodes) {
      const Node& node = graph_.nodes[index];
      for (const auto& [side, batch] : UncheckedInputs(node)) {
        Add({.kind = Task::Kind::kCheck,
             .index = index,
             .items = node.shape.count,
             .sources = {batch, kNone},
             .before = {CheckInput(index, side, batch), kNone},
             .stage = stage_},
            {{batch, /*writes=*/false, /*in_tile=*/true}});
      }
      if (node.op == Op::kCopy) seen_[node.y] = true;
    }
  }

  void BeginStage() {
    if (!staged_) return;
    ++stage_;
    if (!this_stage_.empty()) last_stage_ = std::exchange(this_stage_, {});
  }

  void NoteWrite(Task& task) {
    task.if_unchanged = latest_check_[task.target()];
    if (task.writes_both) task.after_x = CheckWritten(task, 0);
    task.after = CheckWritten(task, task.sources[1] == kNone ? 0 : 1);
  }

  // Forgets what was known of the task's x or y, and gives the check of what it holds now.
  int CheckWritten(const Task& task, int side) {
    const int target = task.sources[side];
    for (int batch = 0; std::cmp_less(batch, graph_.batches.size()); ++batch) {
      if (latest_check_[batch] != kNone && MayOverlap(batch, target)) latest_check_[batch] = kNone;
    }
    std::erase_if(reductions_, [&](const auto& entry) {
      return std::ranges::any_of(entry.first.second, [&](int source) {
        return source != kNone && list_.sources[source].value == kNone &&
               MayOverlap(source, target);
      });
    });
    seen_[target] = true;
    return AddCheck({.node = static_cast<uint32_t>(task.index),
                     .operand = side == 0 ? "x" : "y",
                     .side = Side::kAfter},
                    target);
  }

  // Whether an earlier reduction already gives this one's value, which it then shares.
  bool Repeats(const Task& task) {
    const Node& node = graph_.nodes[task.index];
    std::array sources = task.sources;
    if (IsSymmetric(node)) std::ranges::sort(sources);
    const auto [earlier, is_new] = reductions_.try_emplace({node.op, sources}, task.index);
    if (is_new) return false;
    ShareValue(task.index, earlier->second);
    list_.dropped.push_back(task.index);
    return true;
  }

  void ShareValue(int node, int earlier) {
    list_.origins[node] = list_.origins[earlier];
    task_of_node_[node] = task_of_node_[earlier];
  }

  // All the users of a joined list's reduction are its merges.
  bool MergesJoinedList(const Node& node) const {
    if (!IsReduction(node.op) || node.x != kNoBatch || !node.arguments[0].is_node) return false;
    const Node& merged = graph_.nodes[node.arguments[0].index];
    return merged.x != kNoBatch && IsJoinedList(graph_.batches[merged.x]);
  }

  void AddNode(int index) {
    const Node& node = graph_.nodes[index];
    if (MergesJoinedList(node)) {
      ShareValue(index, static_cast<int>(node.arguments[0].index));
      return list_.tasks[task_of_node_[index]].merges.push_back(index);
    }
    Task task{.index = index,
              .items = node.shape.count,
              .writes = IsWrite(node.op),
              .writes_both = WritesBoth(node.op)};
    if (node.op != Op::kLoad) task.sources = {node.x, node.y};

    for (size_t i = 0; i < node.arguments.size(); ++i) {
      const Argument& argument = node.arguments[i];
      const int producer = argument.is_node ? task_of_node_[argument.index] : kNone;
      if (IsReduction(node.op)) task.sources[i] = SourceOfValue(argument, node.merges);
      if (producer != kNone)
        (IsReduction(node.op) ? task.waits : task.operands).push_back(producer);
    }

    if (IsReduction(node.op) && !node.merges && Repeats(task)) return;
    if (IsGuarded(graph_, node)) {
      task.guard = static_cast<int>(list_.guards.size());
      list_.guards.push_back(index);
    }

    for (const auto& [side, batch] : UncheckedInputs(node)) {
      task.before[side] = CheckInput(index, side, batch);
    }
    if (task.writes) {
      BeginStage();
      task.stage = stage_;
      NoteWrite(task);
    }

    // A node that pairs a batch with itself holds it in two tiles, and a write reaches only one.
    const bool in_tile = node.op != Op::kLoad && node.x != node.y;
    std::vector<Access> accesses;
    if (node.x != kNoBatch) accesses.push_back({node.x, WritesX(node.op), in_tile});
    if (node.y != kNoBatch) accesses.push_back({node.y, task.writes, in_tile});
    task_of_node_[index] = static_cast<int>(list_.tasks.size());
    Add(std::move(task), std::move(accesses));
  }

  void AddTally(int index) {
    const Argument& value = graph_.nodes[index].arguments[0];
    list_.tallies.push_back(index);
    Add({.kind = Task::Kind::kTally,
         .index = index,
         .items = value.shape.count,
         .operands = {task_of_node_[value.index]}},
        {});
  }

  void AddOutput(int index) {
    const GraphOutput& output = graph_.outputs[index];
    Task task{.kind = Task::Kind::kOutput,
              .index = index,
              .items = graph_.nodes[output.node].shape.count,
              .stage = stage_,
              .operands = {task_of_node_[output.node]}};
    if (IsFloating(output.type)) {
      task.after =
          AddCheck({.node = output.node, .operand = output.name, .side = Side::kOutput}, kNoBatch);
    }
    std::vector<Access> accesses;
    if (output.destination) {
      accesses.push_back({DestinationFootprint(index), /*writes=*/true, /*in_tile=*/false});
    }
    Add(std::move(task), std::move(accesses));
  }

  // Appends `task`, ordered after every task that it conflicts with.
  void Add(Task task, std::vector<Access> accesses) {
    const int self = static_cast<int>(list_.tasks.size());
    for (const auto& [earlier, theirs] : accesses_) {
      for (const Access& ours : accesses) {
        if ((!ours.writes && !theirs.writes) || !MayOverlap(ours.footprint, theirs.footprint)) {
          continue;
        }
        const bool same_tile = ours.footprint == theirs.footprint && ours.in_tile && theirs.in_tile;
        (same_tile ? task.follows : task.waits).push_back(earlier);
      }
    }
    for (const Access& access : accesses) accesses_.emplace_back(self, access);
    if (task.stage) task.waits.insert(task.waits.end(), guard_tasks_.begin(), guard_tasks_.end());
    if (staged_ && task.stage) {
      task.waits.insert(task.waits.end(), last_stage_.begin(), last_stage_.end());
      this_stage_.push_back(self);
    }
    list_.tasks.push_back(std::move(task));
  }

  const Graph& graph_;
  TaskList list_;
  std::vector<Footprint> footprints_;  // Of each batch, then of each output's destination.
  absl::flat_hash_map<std::pair<int, int>, bool> overlaps_;
  std::vector<std::pair<int, Access>> accesses_;  // With the task that makes each.
  absl::flat_hash_map<std::pair<int, bool>, int>
      source_of_value_;  // By node, and whether partials.
  // The node that computes each reduction of each pair of sources, until a write outdates it.
  std::map<std::pair<Op, std::array<int, 2>>, int> reductions_;
  std::vector<int> task_of_node_;

  std::vector<bool> seen_;         // For each batch, as is the next.
  std::vector<int> latest_check_;  // Unless a write has outdated it.

  // In `fail` mode a job that writes goes in stages: its inputs, each write, and its outputs.
  bool staged_ = false;
  int stage_ = 0;
  std::vector<int> guard_tasks_;  // Those that were moved to the front.
  std::vector<int> this_stage_;
  std::vector<int> last_stage_;
};

}  // namespace

int TaskList::CounterOfTally(uint32_t node) const {
  const auto found = std::ranges::find(tallies, node);
  if (found == tallies.end()) return kNone;
  return static_cast<int>(checks.size() + guards.size() + (found - tallies.begin()));
}

DType HeldType(const Graph& graph, const TaskList& list, int node) {
  return IsComplex(graph.nodes[node].shape.type) || list.extended[node] ? DType::kC128
                                                                        : DType::kF64;
}

bool TakesExtended(const TaskList& list, const Node& node, size_t position) {
  if (node.op == Op::kScal) return list.sources[node.x].wide;
  return node.op == Op::kDivideOr && position == 1;
}

bool IsSymmetric(const Node& node) {
  return node.op == Op::kDot || (node.op == Op::kDotc && !IsComplex(node.shape.type));
}

TaskList ListTasks(const Graph& graph) { return TaskLister(graph).Run(); }

}  // namespace blasd::engine
