#include "cli/stream/report.h"

#include <utility>

namespace blasd::stream {

Report::Report(const std::vector<Finding>& checks) {
  for (const Finding& check : checks) findings_.try_emplace(KeyOf(check));
}

void Report::Add(Finding finding, ElementIndex start) {
  const auto entry = findings_.find(KeyOf(finding));
  if (entry == findings_.end()) return;
  if (!entry->second) entry->second = {finding.node, finding.operand, finding.side};
  Finding& total = *entry->second;
  total.nan += finding.nan;
  total.inf += finding.inf;
  total.zero += finding.zero;
  total.subnormal += finding.subnormal;
  if (!IsBad(finding)) return;

  const ElementIndex first = {start.item + finding.first_nonfinite->item,
                              start.position + finding.first_nonfinite->position};
  const auto order = [](ElementIndex index) { return std::pair(index.item, index.position); };
  if (!IsBad(total) || order(first) < order(*total.first_nonfinite)) total.first_nonfinite = first;
}

std::vector<Finding> Report::Findings() const {
  std::vector<Finding> findings;
  for (const auto& [key, finding] : findings_) {
    if (finding) findings.push_back(*finding);
  }
  return findings;
}

}  // namespace blasd::stream
