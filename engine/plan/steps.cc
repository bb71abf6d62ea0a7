#include "engine/plan/steps.h"

#include <algorithm>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/binned_sum.h"
#include "kernels/program.h"

namespace blasd::engine {
namespace {

using kernels::Ref;
using kernels::Step;
using kernels::StepKind;

static_assert(kNone == kernels::kNoCheck);

constexpr std::array kOperandNames = {"x", "y"};

bool HasSumOrPartial(const Step& step) {
  return step.kind == StepKind::kMerge || (step.reductions & kernels::kBinnedReductions) != 0 ||
         IsPartial(step.refs[0].type);
}

class StepWriter {
 public:
  StepWriter(const Graph& graph, const TaskList& list, const Pass& pass, const Words& words,
             const Places& places)
      : graph_(graph), list_(list), pass_(pass), words_(words), places_(places) {}

  StepList Run() && {
    // A pass that only reads starts with the step for its first operand.
    const auto writes = [&](int index) { return list_.tasks[index].writes; };
    if (pass_.paired() && std::ranges::none_of(pass_.tasks, writes)) AccumulateOn(0);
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
    // Finishing a reduction needs only its own words, which it has had from the start.
    const auto rest = std::span(out_.steps).subspan(out_.tile_steps);
    const auto is_finish = [](const Step& step) { return step.kind == StepKind::kFinish; };
    out_.finishes =
        static_cast<int>(std::ranges::stable_partition(rest, is_finish).begin() - rest.begin());
    out_.reproducible = graph_.reproducible && std::ranges::any_of(out_.steps, HasSumOrPartial);
    return std::move(out_);
  }

 private:
  Step& Add(kernels::StepHeader header) {
    if (header.kind != StepKind::kAccumulate) accumulating_ = {};
    return out_.steps.emplace_back(Step{header});
  }

  // All that is asked of a tile between two other steps is one step.
  Step& AccumulateOn(uint8_t operand) {
    if (!accumulating_[operand]) {
      accumulating_[operand] = out_.steps.size();
      Add({.kind = StepKind::kAccumulate, .operand = operand});
    }
    return out_.steps[*accumulating_[operand]];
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

  // An extended value is read as its nearest f64, unless `whole` asks for its full range.
  Ref RefToValue(uint32_t user_node, bool whole) const {
    const int node = list_.origins[user_node];
    const auto word = words_.of_node.find(node);
    Ref ref = word == words_.of_node.end()
                  ? places_.values[node].value()
                  : Ref{Ref::Kind::kWord, HeldType(graph_, list_, node), word->second};
    if (list_.extended[node] && !whole) ref.type = DType::kF64;
    return ref;
  }

  Ref TakeArgument(const Node& node, size_t position, Step& step) const {
    const Argument& argument = node.arguments[position];
    step.complex_inputs |= IsComplex(argument.shape.type);
    if (!argument.is_node) return {.kind = Ref::Kind::kScalar, .index = argument.index};
    const bool whole = TakesExtended(list_, node, position);
    step.extended |= whole && list_.extended[list_.origins[argument.index]];
    return RefToValue(argument.index, whole);
  }

  void SetArguments(const Node& node, Step& step) const {
    for (size_t i = 0; i < node.arguments.size(); ++i) step.refs[i] = TakeArgument(node, i, step);
  }

  // The start of a step that leaves the task's state or value in its words.
  kernels::StepHeader HeaderFor(StepKind kind, const Task& task) const {
    const Node& node = graph_.nodes[task.index];
    return {.kind = kind,
            .op = node.op,
            .wire = static_cast<uint8_t>(InfoOf(node.op).wire),
            .word = words_.of_node.at(task.index),
            .complex_result = IsComplex(node.shape.type),
            .two_words = HeldType(graph_, list_, task.index) == DType::kC128,
            .extended = list_.extended[task.index]};
  }

  void AddCheck(int check, uint8_t operand) {
    if (check == kNone) return;
    Step& step = AccumulateOn(operand);
    step.reductions |= kernels::kCheckBit;
    step.check = check;
    Label("check ", kOperandNames[operand]);
  }

  bool IsLastWrite(int index, uint8_t operand) const {
    return std::ranges::none_of(pass_.tasks, [&](int later) {
      const Task& task = list_.tasks[later];
      return later > index && task.writes && (task.writes_both || TargetOf(task) == operand);
    });
  }

  void AddWriteOfBoth(int index) {
    const Task& task = list_.tasks[index];
    const Node& node = graph_.nodes[task.index];
    for (int side = 0; side < 2; ++side) {
      const uint8_t operand = OperandOf(task, side);
      Step& step = Add({.kind = StepKind::kWrite,
                        .op = node.op,
                        .operand = operand,
                        .stores = IsLastWrite(index, operand),
                        .rewrites = true,
                        .second_half = side == 1});
      for (size_t i = 0; i < 2 && node.op != Op::kSwap; ++i) {
        const bool of_second_row = side == 1 && node.op == Op::kRotm;  // h22, and then h21.
        step.refs[i] = TakeArgument(node, of_second_row ? 3 - i : i, step);
      }
      out_.stores[operand] = true;
      if (step.stores) Label("store ", kOperandNames[operand]);
    }
    AddCheck(task.after_x, OperandOf(task, 0));
    AddCheck(task.after, OperandOf(task, 1));
  }

  void AddTileSteps(int index) {
    const Task& task = list_.tasks[index];
    if (!task.has_tiles()) return;
    const Op op = graph_.nodes[task.index].op;
    for (int side = 0; side < 2 && task.sources[side] != kNone; ++side) {
      const uint8_t operand = OperandOf(task, side);
      const bool overwritten = side == 1 && op == Op::kCopy;
      if (!std::exchange(filled_[operand], true)) out_.loads[operand] = !overwritten;
      AddCheck(task.before[side], operand);
    }
    if (task.kind == Task::Kind::kCheck) return;
    const uint8_t target = TargetOf(task);
    Label(Name(graph_.nodes[task.index].requested_op()), " #", list_.numbers[task.index]);
    for (const int merge : task.merges) Label("merge #", list_.numbers[merge]);
    if (pass_.merges) {
      Add(HeaderFor(StepKind::kMerge, task)).check = list_.CounterOfGuard(task.guard);
      return;
    }
    if (!task.writes) {
      Step& step = AccumulateOn(IsSymmetric(graph_.nodes[task.index]) ? 0 : target);
      step.reductions |= kernels::BitOf(op);
      step.words[static_cast<int>(op)] = words_.of_node.at(task.index);
      return;
    }
    if (task.writes_both) return AddWriteOfBoth(index);
    const bool stores = IsLastWrite(index, target);
    SetArguments(graph_.nodes[task.index], Add({.kind = StepKind::kWrite,
                                                .op = op,
                                                .operand = target,
                                                .stores = stores,
                                                .rewrites = out_.stores[target]}));
    out_.stores[target] = true;
    if (stores) Label("store ", kOperandNames[target]);
    AddCheck(task.after, target);
  }

  void AddEmit(Ref from, Ref to, int check) {
    Step& step =
        Add({.kind = StepKind::kEmit, .complex_inputs = IsComplex(from.type), .check = check});
    step.refs[0] = from;
    step.refs[1] = to;
  }

  void AddOutput(const Task& task) {
    const GraphOutput& output = graph_.outputs[task.index];
    const Ref to = places_.outputs[task.index];
    if (IsPartial(output.type)) {
      AddEmit(places_.partials[list_.origins[output.node]].value(), to, kNone);
      out_.steps.back().refs[2] = {.kind = Ref::Kind::kScalar, .index = output.first_position};
    } else {
      AddEmit(RefToValue(output.node, /*whole=*/false), to, task.after);
    }
    Label("output #", list_.numbers[output.node]);
  }

  void AddTally(const Task& task) {
    const Node& node = graph_.nodes[task.index];
    AddEmit(RefToValue(node.arguments[0].index, /*whole=*/false), Ref{},
            list_.CounterOfTally(task.index));
    Label(Name(node.op), " #", list_.numbers[task.index]);
  }

  void AddItemSteps(const Task& task) {
    if (task.kind == Task::Kind::kOutput) AddOutput(task);
    if (task.kind == Task::Kind::kTally) AddTally(task);
    if (task.kind != Task::Kind::kNode || task.writes) return;
    const Node& node = graph_.nodes[task.index];
    Step& step = Add(HeaderFor(task.has_tiles() ? StepKind::kFinish : StepKind::kCompute, task));
    if (task.has_tiles()) {
      step.refs[0] = places_.partials[task.index].value_or(Ref{});
    } else {
      SetArguments(node, step);
      if (node.op == Op::kLoad) step.refs[0] = RefToElements(graph_.batches[node.x].front());
      step.check = list_.CounterOfGuard(task.guard);
      Label(Name(node.op), " #", list_.numbers[task.index]);
    }
    if (const std::optional<Ref>& place = places_.values[task.index]) {
      AddEmit(RefToValue(task.index, /*whole=*/true), *place, kNone);
      Label("keep #", list_.numbers[task.index]);
    }
  }

  const Graph& graph_;
  const TaskList& list_;
  const Pass& pass_;
  const Words& words_;
  const Places& places_;
  StepList out_;
  std::array<bool, 2> filled_ = {};
  std::array<std::optional<size_t>, 2> accumulating_;
};

}  // namespace

Ref RefToElements(const ValidPiece& vector) {
  const int64_t size = SizeOf(vector.type);
  return {Ref::Kind::kMemory, vector.type, kernels::kFirstBufferSlot + vector.buffer,
          vector.start * size, vector.inc * size};
}

StepList ListSteps(const Graph& graph, const TaskList& list, const Pass& pass, const Words& words,
                   const Places& places) {
  return StepWriter(graph, list, pass, words, places).Run();
}

}  // namespace blasd::engine
