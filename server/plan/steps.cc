#include "server/plan/steps.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "blasd/limits.h"

namespace blasd::server {
namespace {

using kernels::Ref;
using kernels::Step;
using kernels::StepKind;

static_assert(4 * kMaxNodes + kMaxOutputs <= INT16_MAX, "A step names its tally in 16 bits.");

constexpr std::array kOperandNames = {"x", "y"};

class StepWriter {
 public:
  StepWriter(const Graph& graph, const TaskList& list, const Pass& pass, const Words& words,
             const Places& places)
      : graph_(graph), list_(list), pass_(pass), words_(words), places_(places) {}

  StepList Run() && {
    // Tasks on tiles go first, since an item's numbers are known only after its last tile. Each
    // value is saved at its task's own place in the order, before its words can be reused.
    for (const int index : pass_.tasks) {
      if (pass_.on_chip || list_.tasks[index].has_tiles()) AddTileSteps(index);
      if (pass_.on_chip) AddItemSteps(list_.tasks[index]);
    }
    out_.tile_steps = static_cast<int>(out_.steps.size());
    for (const int index : pass_.tasks) {
      if (!pass_.on_chip) AddItemSteps(list_.tasks[index]);
    }
    return std::move(out_);
  }

 private:
  Step& Add(kernels::StepHeader header, std::string label) {
    out_.labels.push_back(std::move(label));
    return out_.steps.emplace_back(Step{header});
  }

  // Which tile holds the task's x (side 0) or y.
  uint8_t OperandOf(const Task& task, int side) const {
    if (task.sources[0] == task.sources[1]) return side;
    return task.sources[side] == pass_.sources[0] ? 0 : 1;
  }

  uint8_t TargetOf(const Task& task) const {
    return OperandOf(task, task.sources[1] == kNone ? 0 : 1);
  }

  Ref RefToValue(int node) const {
    const auto word = words_.of_node.find(node);
    if (word == words_.of_node.end()) return places_.values[node].value();
    const bool complex = IsComplex(graph_.nodes[node].shape.type);
    return {Ref::Kind::kWord, complex ? DType::kC128 : DType::kF64, word->second};
  }

  void SetArguments(const Node& node, Step& step) const {
    for (size_t i = 0; i < node.arguments.size(); ++i) {
      const Argument& argument = node.arguments[i];
      step.complex_inputs |= IsComplex(argument.shape.type);
      step.refs[i] = argument.is_node ? RefToValue(static_cast<int>(argument.index))
                                      : Ref{.kind = Ref::Kind::kScalar, .index = argument.index};
    }
  }

  void AddAudit(int audit, uint8_t operand) {
    if (audit == kNone) return;
    Add({.kind = StepKind::kAudit, .operand = operand, .tally = static_cast<int16_t>(audit)},
        absl::StrCat("check ", kOperandNames[operand]));
  }

  Step& AddNode(StepKind kind, int index, uint8_t operand) {
    const Node& node = graph_.nodes[index];
    Step& step = Add({.kind = kind, .op = node.op, .operand = operand},
                     absl::StrCat(Name(node.op), " #", index));
    if (kind != StepKind::kWrite) {
      step.word = words_.of_node.at(index);
      step.complex_result = IsComplex(node.shape.type);
    }
    if (kind != StepKind::kReduce) SetArguments(node, step);
    return step;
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
    if (!task.writes) {
      // Turning to the other tile costs a swap, and dot does not mind which is which.
      AddNode(StepKind::kReduce, task.index, op == Op::kDot ? 0 : target);
      return;
    }
    AddNode(StepKind::kWrite, task.index, target);
    if (IsLastWrite(index)) {
      out_.stores[target] = true;
      Add({.kind = StepKind::kStore, .operand = target},
          absl::StrCat("store ", kOperandNames[target]));
    }
    AddAudit(task.after, target);
  }

  void AddEmit(int node, Ref to, int audit, std::string label) {
    Step& step =
        Add({.kind = StepKind::kEmit, .tally = static_cast<int16_t>(audit)}, std::move(label));
    step.refs[0] = RefToValue(node);
    step.refs[1] = to;
  }

  void AddItemSteps(const Task& task) {
    if (task.kind == Task::Kind::kOutput) {
      const auto node = static_cast<int>(graph_.outputs[task.index].node);
      AddEmit(node, places_.outputs[task.index], task.after, absl::StrCat("output #", node));
    }
    if (task.kind != Task::Kind::kNode || task.writes) return;
    const Node& node = graph_.nodes[task.index];
    if (!task.has_tiles()) {
      Step& step = AddNode(StepKind::kCompute, task.index, 0);
      if (node.op == Op::kLoad) step.refs[0] = RefToElements(graph_.batches[node.x].front());
    }
    if (const std::optional<Ref>& place = places_.values[task.index]) {
      AddEmit(task.index, *place, kNone, absl::StrCat("keep #", task.index));
    }
  }

  const Graph& graph_;
  const TaskList& list_;
  const Pass& pass_;
  const Words& words_;
  const Places& places_;
  StepList out_;
  std::array<bool, 2> filled_ = {};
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

}  // namespace blasd::server
