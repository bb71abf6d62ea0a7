#include <algorithm>
#include <climits>
#include <tuple>
#include <vector>

#include "absl/container/fixed_array.h"
#include "blasd/error.h"
#include "engine/plan/plan.h"

namespace blasd::engine {
namespace {

using kernels::Tally;

// Where the element with `index` is, counting through the batch item by item.
ElementIndex Locate(const Graph& graph, int batch, int64_t index) {
  if (batch == kNoBatch) return {.item = index};
  int64_t item = 0;
  for (const Grid& grid : graph.batches[batch]) {
    if (index < grid.n * grid.count) return {item + index / grid.n, index % grid.n};
    index -= grid.n * grid.count;
    item += grid.count;
  }
  return {.item = item};
}

Finding MakeFinding(const Graph& graph, const Audit& audit, const Tally& tally) {
  Finding finding = audit.subject;
  finding.nan = static_cast<int64_t>(tally.nan);
  finding.inf = static_cast<int64_t>(tally.inf);
  finding.zero = static_cast<int64_t>(tally.zero);
  finding.subnormal = static_cast<int64_t>(tally.subnormal);
  if (tally.first_inverted != 0) {
    finding.first_nonfinite =
        Locate(graph, audit.batch, static_cast<int64_t>(~tally.first_inverted));
  }
  return finding;
}

// The last stage that ran.
int LastStage(const Graph& graph, const Plan& plan, std::span<const Tally> tallies) {
  int last = INT_MAX;
  for (size_t i = 0; i < plan.audits.size() && graph.check == CheckMode::kFail; ++i) {
    if (tallies[i].first_inverted != 0) last = std::min(last, plan.audits[i].stage);
  }
  return last;
}

std::vector<Finding> MakeReport(const Graph& graph, const Plan& plan,
                                std::span<const Tally> tallies, int last_stage) {
  absl::FixedArray<Tally> filled(tallies.begin(), tallies.end());
  for (const Conditional& pass : plan.conditionals) {
    if (tallies[pass.tally].idle != 0 && pass.echo != kNone) filled[pass.tally] = filled[pass.echo];
  }
  std::vector<Finding> report;
  report.reserve(plan.audits.size());
  for (size_t i = 0; i < plan.audits.size(); ++i) {
    if (plan.audits[i].stage <= last_stage) {
      report.push_back(MakeFinding(graph, plan.audits[i], filled[i]));
    }
  }
  const auto place = [](const Finding& finding) {
    const bool is_output = finding.side == Side::kOutput;
    return std::tuple(is_output, finding.node, finding.side, !is_output && finding.operand == "y");
  };
  // A stable sort takes memory even for a report that is in order, as most are.
  if (!std::ranges::is_sorted(report, {}, place)) std::ranges::stable_sort(report, {}, place);
  return report;
}

JobStats CountTraffic(const Plan& plan, std::span<const Tally> tallies, int last_stage) {
  absl::FixedArray<bool> idle(plan.stages.size(), false);
  for (const Conditional& pass : plan.conditionals) idle[pass.pass] = tallies[pass.tally].idle != 0;
  JobStats stats;
  for (size_t i = 0; i < plan.stages.size(); ++i) {
    const PassSummary& pass = plan.explanation.passes[i];
    if (idle[i] || plan.stages[i] > last_stage || pass.reads == 0) continue;
    ++stats.passes;
    stats.bytes_read += pass.reads;
    stats.bytes_written += pass.writes;
  }
  return stats;
}

}  // namespace

Outcome ReadOutcome(const Graph& graph, const Plan& plan, std::span<const BufferId> buffers,
                    std::span<const Tally> tallies, std::string_view reply) {
  const int last_stage = LastStage(graph, plan, tallies);
  Outcome outcome{.report = MakeReport(graph, plan, tallies, last_stage),
                  .stats = CountTraffic(plan, tallies, last_stage)};
  for (uint32_t i = 0; i < graph.nodes.size(); ++i) {
    if (graph.nodes[i].quick_return) outcome.quick_returns.push_back(i);
  }

  if (last_stage != INT_MAX) {
    for (size_t i = 0; i < graph.buffers.size(); ++i) {
      if (plan.first_write[i].value_or(INT_MAX) <= last_stage)
        outcome.changed.push_back(buffers[i]);
    }
    const auto bad = std::ranges::find_if(
        outcome.report, [](const Finding& finding) { return finding.first_nonfinite.has_value(); });
    outcome.status = Fail(Error::kCheckNumericsFail, Describe(*bad));
    return outcome;
  }

  outcome.outputs.reserve(plan.replies.size());
  size_t next_overflow = graph.buffers.size();
  for (const ReplyLayout& layout : plan.replies) {
    Output& output = outcome.outputs.emplace_back(Output{layout.name, layout.type, layout.count});
    if (layout.overflows) {
      output.overflow = buffers[next_overflow++];
    } else {
      output.data = reply.substr(layout.offset, layout.count * SizeOf(layout.type));
    }
  }
  return outcome;
}

}  // namespace blasd::engine
