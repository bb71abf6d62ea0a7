#include "cli/stream/report.h"

#include <utility>

namespace blasd::stream {

void Report::Add(Finding finding, ElementIndex corner) {
  const engine::Node& node = program_.graph.nodes[finding.node];
  const int batch = finding.operand == "y" ? node.y : node.x;
  if (batch >= program_.data_batches) return;
  if (finding.side == Side::kBefore && checked_.contains(batch)) return;

  std::optional<ElementIndex>& first = finding.first_nonfinite;
  if (first) first = ElementIndex{corner.item + first->item, corner.position + first->position};
  const auto [entry, is_new] =
      findings_.try_emplace({finding.node, finding.side, finding.operand}, finding);
  if (is_new) return;

  Finding& total = entry->second;
  total.nan += finding.nan;
  total.inf += finding.inf;
  total.zero += finding.zero;
  total.subnormal += finding.subnormal;
  const auto order = [](ElementIndex index) { return std::pair(index.item, index.position); };
  if (first && (!total.first_nonfinite || order(*first) < order(*total.first_nonfinite))) {
    total.first_nonfinite = first;
  }
}

void Report::EndSweep(const Sweep& sweep) {
  checked_.insert(sweep.batches.begin(), sweep.batches.end());
}

std::vector<Finding> Report::Findings() const {
  std::vector<Finding> findings;
  for (const auto& [key, finding] : findings_) findings.push_back(finding);
  return findings;
}

}  // namespace blasd::stream
