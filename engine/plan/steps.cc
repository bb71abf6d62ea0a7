#include "engine/plan/steps.h"

#include <algorithm>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"

namespace blasd::engine {
namespace {

using kernels::Ref;
using kernels::Step;
using kernels::StepKind;

constexpr std::array kOperandNames = {"x", "y"};

class StepWriter {
 public:
  StepWriter(const Graph& graph, const TaskList& list, const Pass& pass, const Words& words,
             const Places& places)
      : graph_(graph), list_(list), pass_(pass), words_(words), places_(places) {}

  StepList Run() && {
    // A pass that only reads starts with the step for its first operand.
    const auto writes = [&](int index) { return list_.tasks[index].writes; };
    if (pass_.paired() && std::ranges::none_of(pass_.tasks, writes)) MeasureOf(0);
    // Tasks on tiles go first, since an item's numbers are known only after its last tile. Each
    // value is saved at its task's own place in the order, before its words can be reused.
    for (const int index : pass_.tasks) {
      if (pass_.on_chip() || list_.tasks[index].has_tiles()) AddTileSteps(index);
      if (pass_.on_chip()) AddItemSteps(list_.tasks[index]);
    }
    out_.tile_steps = static_cast<int>(out_.steps.size());
    for (const int index : pass_.tasks) {
      if (!pass_.on_chip()) AddItemSteps(list_.tasks[index]);
    }
    // A merge needs nothing but its own words, which it has had from the start.
    const auto rest = std::span(out_.steps).subspan(out_.tile_steps);
    const auto is_merge = [](const Step& step) { return step.kind == StepKind::kMerge; };
    out_.merges =
        static_cast<int>(std::ranges::stable_partition(rest, is_merge).begin() - rest.begin());
    return std::move(out_);
  }

 private:
  Step& Add(kernels::StepHeader header) {
    if (header.kind != StepKind::kMeasure) measuring_ = {};
    return out_.steps.emplace_back(Step{header});
  }

  // All that is asked of a tile between two other steps is one step.
  Step& MeasureOf(uint8_t operand) {
    if (!measuring_[operand]) {
      measuring_[operand] = out_.steps.size();
      Add({.kind = StepKind::kMeasure, .operand = operand});
    }
    return out_.steps[*measuring_[operand]];
  }

  template <typename... Parts>
  void Label(const Parts&... parts) {
    out_.labels.push_back(absl::StrCat(parts...));
  }

  // Which tile holds the task's x (side 0) or y.
  uint8_t OperandOf(const Task& task, int side) const {
    if (task.sources[0] == task.sources[1]) return side;
    return task.sources[side] == pass_.sources[0] ? 0 : 1;
  }

  uint8_t TargetOf(const Task& task) const {
    return OperandOf(task, task.sources[1] == kNone ? 0 : 1);
  }

  Ref RefToValue(uint32_t user_node) const {
    const int node = list_.origins[user_node];
    const auto word = words_.of_node.find(node);
    if (word == words_.of_node.end()) return places_.values[node].value();
    const bool complex = IsComplex(graph_.nodes[node].shape.type);
    return {Ref::Kind::kWord, complex ? DType::kC128 : DType::kF64, word->second};
  }

  void SetArguments(const Node& node, Step& step) const {
    for (size_t i = 0; i < node.arguments.size(); ++i) {
      const Argument& argument = node.arguments[i];
      step.complex_inputs |= IsComplex(argument.shape.type);
      step.refs[i] = argument.is_node ? RefToValue(argument.index)
                                      : Ref{.kind = Ref::Kind::kScalar, .index = argument.index};
    }
  }

  void AddAudit(int audit, uint8_t operand) {
    if (audit == kNone) return;
    Step& step = MeasureOf(operand);
    step.reductions |= kernels::kCheckBit;
    step.tally = audit;
    Label("check ", kOperandNames[operand]);
  }

  bool IsLastWrite(int index) const {
    return std::ranges::none_of(pass_.tasks, [&](int later) {
      const Task& task = list_.tasks[later];
      return later > index && task.writes && TargetOf(task) == TargetOf(list_.tasks[index]);
    });
  }

  void AddTileSteps(int index) {
    const Task& task = list_.tasks[index];
    if (!task.has_tiles()) return;
    const Op op = graph_.nodes[task.index].op;
    for (int side = 0; side < 2 && task.sources[side] != kNone; ++side) {
      const uint8_t operand = OperandOf(task, side);
      const bool overwritten = side == 1 && op == Op::kCopy;
      if (!std::exchange(filled_[operand], true)) out_.loads[operand] = !overwritten;
      AddAudit(task.before[side], operand);
    }
    if (task.kind == Task::Kind::kCheck) return;
    const uint8_t target = TargetOf(task);
    Label(Name(op), " #", task.index);
    if (!task.writes) {
      Step& step = MeasureOf(IsSymmetric(graph_.nodes[task.index]) ? 0 : target);
      step.reductions |= kernels::BitsOf(op);
      step.words[kernels::ReductionIndex(op)] = words_.of_node.at(task.index);
      return;
    }
    const bool stores = IsLastWrite(index);
    SetArguments(graph_.nodes[task.index], Add({.kind = StepKind::kWrite,
                                                .op = op,
                                                .operand = target,
                                                .stores = stores,
                                                .rewrites = out_.stores[target]}));
    out_.stores[target] = true;
    if (stores) Label("store ", kOperandNames[target]);
    AddAudit(task.after, target);
  }

  void AddEmit(uint32_t node, Ref to, int audit) {
    Step& step = Add({.kind = StepKind::kEmit, .tally = audit});
    step.refs[0] = RefToValue(node);
    step.refs[1] = to;
    step.complex_inputs = IsComplex(step.refs[0].type);
  }

  void AddItemSteps(const Task& task) {
    if (task.kind == Task::Kind::kOutput) {
      const uint32_t node = graph_.outputs[task.index].node;
      AddEmit(node, places_.outputs[task.index], task.after);
      Label("output #", node);
    }
    if (task.kind != Task::Kind::kNode || task.writes) return;
    const Node& node = graph_.nodes[task.index];
    Step& step = Add({.kind = task.has_tiles() ? StepKind::kMerge : StepKind::kCompute,
                      .op = node.op,
                      .word = words_.of_node.at(task.index),
                      .complex_result = IsComplex(node.shape.type)});
    if (!task.has_tiles()) {
      SetArguments(node, step);
      if (node.op == Op::kLoad) step.refs[0] = RefToElements(graph_.batches[node.x].front());
      Label(Name(node.op), " #", task.index);
    }
    if (const std::optional<Ref>& place = places_.values[task.index]) {
      AddEmit(task.index, *place, kNone);
      Label("keep #", task.index);
    }
  }

  const Graph& graph_;
  const TaskList& list_;
  const Pass& pass_;
  const Words& words_;
  const Places& places_;
  StepList out_;
  std::array<bool, 2> filled_ = {};
  std::array<std::optional<size_t>, 2> measuring_;
};

}  // namespace

Ref RefToElements(const Grid& vector) {
  const int64_t size = SizeOf(vector.type);
  return {Ref::Kind::kMemory, vector.type, kernels::kFirstBufferSlot + vector.buffer,
          vector.start * size, vector.inc * size};
}

StepList ListSteps(const Graph& graph, const TaskList& list, const Pass& pass, const Words& words,
                   const Places& places) {
  return StepWriter(graph, list, pass, words, places).Run();
}

}  // namespace blasd::engine
