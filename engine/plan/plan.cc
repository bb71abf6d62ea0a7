#include "engine/plan/plan.h"

#include <algorithm>
#include <utility>

#include "blasd/limits.h"
#include "engine/plan/fuse.h"
#include "engine/plan/image.h"
#include "engine/plan/join_merged.h"
#include "engine/plan/recut.h"
#include "engine/plan/steps.h"
#include "engine/plan/words.h"

namespace blasd::engine {
namespace {

using kernels::Ref;
using kernels::RoundUpToPacket;

// Gives room in scratch to the values that cross from one pass to another, and to the partials that
// a merge or an output takes.
Places PlaceInScratch(const Graph& graph, const TaskList& list, const std::vector<Pass>& passes,
                      Plan& plan) {
  Places places;
  places.values.resize(graph.nodes.size());
  places.partials.resize(graph.nodes.size());
  const auto place = [&](int node, bool partials) {
    std::optional<Ref>& ref = (partials ? places.partials : places.values)[node];
    const int64_t count = graph.nodes[node].shape.count;
    if (ref || count == 0) return;
    const DType type = partials ? PartialType(graph.reproducible) : HeldType(graph, list, node);
    const bool broadcasts = count == 1 && !partials;
    ref = Ref{Ref::Kind::kMemory, type, kernels::kScratchSlot, plan.scratch_bytes,
              broadcasts ? 0 : SizeOf(type)};
    plan.scratch_bytes += RoundUpToPacket(count * SizeOf(type));
  };
  for (const Source& source : list.sources) {
    if (source.value != kNone) place(source.value, source.holds_partials());
  }
  for (const GraphOutput& output : graph.outputs) {
    if (IsPartial(output.type)) place(list.origins[output.node], /*partials=*/true);
  }
  for (const Pass& pass : passes) {
    for (const int task : pass.tasks) {
      for (const int operand : list.tasks[task].operands) {
        if (std::ranges::binary_search(pass.tasks, operand)) continue;
        place(list.tasks[operand].index, /*partials=*/false);
      }
    }
  }
  return places;
}

Ref PlaceOutput(const Graph& graph, const TaskList& list, const GraphOutput& output, Plan& plan) {
  if (output.destination) return RefToElements(*output.destination);
  const int64_t count = graph.nodes[output.node].shape.count;
  const int64_t size = SizeOf(output.type);
  if (const int counter = list.CounterOfTally(output.node); counter != kNone) {
    plan.replies.push_back(
        {.name = output.name, .type = output.type, .count = count, .tally = counter});
    return {};
  }
  int64_t& used = plan.program.reply_bytes;
  const bool overflows = used + count * size > kMaxReplyBytes;
  plan.replies.push_back({output.name, output.type, count, overflows, used});
  if (overflows) {
    const auto buffer = static_cast<uint32_t>(graph.buffers.size() + plan.overflow_buffers.size());
    plan.overflow_buffers.push_back({output.type, count});
    return RefToElements({.buffer = buffer, .type = output.type, .n = count});
  }
  const int64_t offset = std::exchange(used, used + RoundUpToPacket(count * size));
  return {Ref::Kind::kMemory, output.type, kernels::kReplySlot, offset, size};
}

// Whether the pass is one write with one alpha, whose checks are known if it changes nothing.
bool IsConditional(const Graph& graph, const TaskList& list, const Pass& pass) {
  const Task& task = list.tasks[pass.tasks.front()];
  if (pass.tasks.size() > 1 || !task.writes || task.writes_both) return false;
  const Node& node = graph.nodes[task.index];
  return node.op != Op::kCopy && node.arguments[0].shape.count == 1 &&
         task.before == std::array{kNone, kNone} &&
         (task.after == kNone || task.if_unchanged != kNone);
}

void NoteWrites(const Graph& graph, const TaskList& list, Plan& plan) {
  plan.first_write.resize(graph.buffers.size());
  const auto note = [&](const ValidPiece& piece, const Task& task) {
    std::optional<int>& first = plan.first_write[piece.buffer];
    if (piece.n > 0 && !first) first = task.stage;
  };
  for (const Task& task : list.tasks) {
    for (int side = 0; side < 2; ++side) {
      if (!task.WritesTo(side)) continue;
      for (const ValidPiece& piece : list.sources[task.sources[side]].pieces) note(piece, task);
    }
    if (task.kind == Task::Kind::kOutput && graph.outputs[task.index].destination) {
      note(*graph.outputs[task.index].destination, task);
    }
  }
}

PassSummary Summarize(const TaskList& list, const Pass& pass, const StepList& steps) {
  PassSummary summary{
      .steps = steps.labels, .after = pass.after, .items = pass.items, .on_chip = pass.on_chip()};
  for (const int index : pass.tasks) {
    const Task& task = list.tasks[index];
    if (task.is_node()) summary.nodes.push_back(list.numbers[task.index]);
    for (const int merge : task.merges) summary.nodes.push_back(list.numbers[merge]);
  }
  for (int operand = 0; operand < 2 && pass.sources[operand] != kNone; ++operand) {
    const int64_t bytes = list.sources[pass.sources[operand]].bytes;
    const bool loaded_already = operand == 1 && pass.sources[0] == pass.sources[1];
    if (steps.loads[operand] && !loaded_already) summary.reads += bytes;
    if (steps.stores[operand]) summary.writes += bytes;
  }
  return summary;
}

int RunsPerLaunch(const Graph& graph, const kernels::Program& program) {
  if (!program.small || program.reply_bytes > kernels::kMaxSharingReplyBytes ||
      std::ssize(graph.buffers) > kernels::kMaxSharingBuffers ||
      std::ssize(graph.nodes) + std::ssize(graph.outputs) > kernels::kMaxSharingNodes) {
    return 1;
  }
  int64_t blocks = 1;
  for (const kernels::Launch& launch : program.launches) blocks += launch.blocks;
  return static_cast<int>(
      std::clamp<int64_t>(kernels::kMaxSmallUnits / blocks, 1, kernels::kMaxRunsPerLaunch));
}

void Total(Plan& plan) {
  Explanation& explanation = plan.explanation;
  for (const PassSummary& pass : explanation.passes) {
    explanation.reads += pass.reads;
    explanation.writes += pass.writes;
  }
  explanation.scratch = plan.scratch_bytes;
  const int64_t image_bytes = std::ssize(plan.program.image);
  if (image_bytes > kernels::kMaxInlineImageBytes) explanation.scratch += image_bytes;
  for (const BufferShape& buffer : plan.overflow_buffers) {
    explanation.scratch += buffer.length * SizeOf(buffer.type);
  }
}

Plan PlanTasks(const Graph& graph, const TaskList& list) {
  const std::vector<Pass> passes = Fuse(graph, list);

  Plan plan{.checks = list.checks, .guards = list.guards, .first_guard = list.CounterOfGuard(0)};
  plan.explanation.dropped = list.dropped;
  plan.program.checks =
      std::ssize(list.checks) + std::ssize(list.guards) + std::ssize(list.tallies);
  NoteWrites(graph, list, plan);
  Places places = PlaceInScratch(graph, list, passes, plan);
  for (const GraphOutput& output : graph.outputs) {
    places.outputs.push_back(PlaceOutput(graph, list, output, plan));
  }

  ImageBuilder image(list, places, plan.scratch_bytes);
  for (const Pass& pass : passes) {
    const Words words = AssignWords(graph, list, pass);
    const StepList steps = ListSteps(graph, list, pass, words, places);
    PassSummary summary = Summarize(list, pass, steps);
    int idle_check = kernels::kNoCheck;
    if (IsConditional(graph, list, pass)) {
      const Task& write = list.tasks[pass.tasks.front()];
      idle_check = write.after != kNone ? write.after : static_cast<int>(plan.program.checks++);
      plan.conditionals.push_back({plan.explanation.passes.size(), idle_check, write.if_unchanged});
      summary.conditional = true;
    }
    summary.launches = image.AddPass(pass, words, steps, idle_check);
    plan.explanation.passes.push_back(std::move(summary));
    plan.stages.push_back(pass.stage.value_or(list.first_stage));
  }
  plan.scratch_bytes += image.state_bytes();
  std::move(image).Pack(plan.program);
  plan.program.runs_per_launch = RunsPerLaunch(graph, plan.program);
  Total(plan);
  return plan;
}

// In bytes. A launch takes as long as some megabytes do on a GPU, and some kilobytes on the CPU.
int64_t TrafficOf(const Plan& plan) {
  constexpr int64_t kBytesPerLaunch = int64_t{256} << 10;
  return plan.explanation.reads + plan.explanation.writes + 2 * plan.scratch_bytes +
         kBytesPerLaunch * std::ssize(plan.program.launches);
}

// Whether `other` is faster, and its merges keep within the scratch that a job may have: 4% of its
// operands.
bool IsBetter(const Plan& other, const Plan& plan) {
  int64_t operands = 0;
  for (const PassSummary& pass : other.explanation.passes)
    operands = std::max(operands, pass.reads);
  return TrafficOf(other) < TrafficOf(plan) &&
         other.explanation.scratch <= std::max(plan.explanation.scratch, operands / 25);
}

Plan PlanBestCut(const Graph& graph) {
  const TaskList list = ListTasks(graph);
  Plan plan = PlanTasks(graph, list);
  std::optional<Recut> recut = RecutGraph(graph, list);
  if (!recut) return plan;
  Plan other = PlanTasks(recut->graph, recut->list);
  if (!IsBetter(other, plan)) return plan;
  other.checks = std::move(recut->checks);
  return other;
}

}  // namespace

Plan MakePlan(const Graph& graph) {
  const std::optional<Graph> joined = JoinMergedItems(graph);
  return PlanBestCut(joined ? *joined : graph);
}

}  // namespace blasd::engine
