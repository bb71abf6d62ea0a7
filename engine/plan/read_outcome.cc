#include <algorithm>
#include <climits>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/fixed_array.h"
#include "blasd/error.h"
#include "engine/plan/plan.h"

namespace blasd::engine {
namespace {

using kernels::CheckCounts;

// Where the element with `index` is, counting through the batch item by item.
ElementIndex Locate(const Graph& graph, int batch, int64_t index) {
  if (batch == kNoBatch) return {.item = index};
  int64_t item = 0;
  for (const ValidPiece& piece : graph.batches[batch]) {
    if (index < piece.n * piece.count) return {item + index / piece.n, index % piece.n};
    index -= piece.n * piece.count;
    item += piece.count;
  }
  return {.item = item};
}

Finding MakeFinding(const Graph& graph, const Check& check, const CheckCounts& counts) {
  Finding finding = check.subject;
  finding.nan = static_cast<int64_t>(counts.nan);
  finding.inf = static_cast<int64_t>(counts.inf);
  finding.zero = static_cast<int64_t>(counts.zero);
  finding.subnormal = static_cast<int64_t>(counts.subnormal);
  if (counts.first_inverted != 0) {
    finding.first_nonfinite =
        Locate(graph, check.batch, static_cast<int64_t>(~counts.first_inverted));
  }
  return finding;
}

// The refusal of the first guard that failed, if any did.
absl::Status CheckGuards(const Graph& graph, const Plan& plan,
                         std::span<const CheckCounts> counts) {
  for (size_t i = 0; i < plan.guards.size(); ++i) {
    const uint64_t first_inverted = counts[plan.first_guard + i].first_inverted;
    if (first_inverted == 0) continue;
    const Node& node = graph.nodes[plan.guards[i]];
    const std::string field = absl::StrCat("nodes[", plan.guards[i], "].x");
    const ElementIndex at = Locate(graph, node.x, static_cast<int64_t>(~first_inverted));
    if (!node.merges) {
      return FailAt(Error::kInvalidValue, field, " holds an integer at position ", at.position,
                    " whose magnitude is above 2^53, which a value cannot hold exactly");
    }
    return FailAt(Error::kInvalidValue, field, " holds something at item ", at.item, ", position ",
                  at.position, " that is not a partial of ", Name(node.op),
                  " for the type in partials_of");
  }
  return absl::OkStatus();
}

// The last stage that ran.
int LastStage(const Graph& graph, const Plan& plan, std::span<const CheckCounts> counts) {
  int last = INT_MAX;
  if (graph.check != CheckMode::kFail) return last;
  for (const Check& check : plan.checks) {
    if (counts[check.counter].first_inverted != 0) last = std::min(last, check.stage);
  }
  return last;
}

std::vector<Finding> MakeReport(const Graph& graph, const Plan& plan,
                                std::span<const CheckCounts> counts, int last_stage) {
  absl::FixedArray<CheckCounts> filled(counts.begin(), counts.end());
  for (const Conditional& pass : plan.conditionals) {
    if (counts[pass.check].idle != 0 && pass.if_unchanged != kNone)
      filled[pass.check] = filled[pass.if_unchanged];
  }
  std::vector<Finding> report;
  report.reserve(plan.checks.size());
  for (const Check& check : plan.checks) {
    if (check.stage <= last_stage) {
      report.push_back(MakeFinding(graph, check, filled[check.counter]));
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

JobStats CountTraffic(const Plan& plan, std::span<const CheckCounts> counts, int last_stage) {
  absl::FixedArray<bool> idle(plan.stages.size(), false);
  for (const Conditional& pass : plan.conditionals) idle[pass.pass] = counts[pass.check].idle != 0;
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
                    std::span<const CheckCounts> counts, std::string_view reply) {
  if (absl::Status refusal = CheckGuards(graph, plan, counts); !refusal.ok()) {
    return {.status = std::move(refusal)};
  }
  const int last_stage = LastStage(graph, plan, counts);
  Outcome outcome{.report = MakeReport(graph, plan, counts, last_stage),
                  .stats = CountTraffic(plan, counts, last_stage)};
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
    } else if (layout.tally != kNone) {
      output.data.assign(reinterpret_cast<const char*>(&counts[layout.tally].zero),
                         sizeof(int64_t));
    } else {
      output.data = reply.substr(layout.offset, layout.count * SizeOf(layout.type));
    }
  }
  return outcome;
}

}  // namespace blasd::engine
