#include "cli/explain.h"

#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_replace.h"
#include "blasd/text.h"
#include "cli/results.h"
#include "engine/plan/plan.h"

namespace blasd::cli {
namespace {

std::vector<std::string> NodeNames(const GraphFile& graph) {
  std::vector<std::string> names;
  for (size_t i = 0; i < graph.spec.nodes.size(); ++i) {
    names.push_back(absl::StrCat("nodes[", i, "]"));
  }
  for (const auto& [name, node] : graph.values) names[node] = Printable(name);
  return names;
}

// A plan calls node 3 "#3".
std::string WithNames(const std::string& plan, const std::vector<std::string>& names) {
  std::map<std::string, std::string> by_number;
  for (size_t i = 0; i < names.size(); ++i) by_number[absl::StrCat("#", i)] = names[i];
  return absl::StrReplaceAll(plan, by_number);  // The longest match wins.
}

Json ToJson(const Explanation& explanation, const std::vector<std::string>& names) {
  Json passes = Json::array();
  for (PassSummary pass : explanation.passes) {
    for (std::string& step : pass.steps) step = WithNames(step, names);
    passes.push_back({{"nodes", pass.nodes},
                      {"steps", pass.steps},
                      {"after", pass.after},
                      {"items", pass.items},
                      {"reads", pass.reads},
                      {"writes", pass.writes},
                      {"on_chip", pass.on_chip},
                      {"conditional", pass.conditional},
                      {"launches", pass.launches}});
  }
  return {{"names", names},
          {"passes", passes},
          {"dropped", explanation.dropped},
          {"reads", explanation.reads},
          {"writes", explanation.writes},
          {"scratch", explanation.scratch}};
}

}  // namespace

absl::Status Explain(const GraphFile& graph, const stream::Operands& operands, CheckMode check,
                     PlanForm form) {
  BLASD_ASSIGN_OR_RETURN(const engine::ValidJob job, operands.Validate(graph.spec, check));
  const Explanation explanation = engine::MakePlan(operands.ForPlanner(job)).explanation;
  std::vector<std::string> names = NodeNames(graph);
  if (form == PlanForm::kJson) {
    PrintJson(ToJson(explanation, names));
  } else if (form == PlanForm::kText) {
    std::cout << WithNames(ToText(explanation), names);
  } else {
    for (std::string& name : names) absl::StrReplaceAll({{"\\", "\\\\"}, {"\"", "\\\""}}, &name);
    std::cout << WithNames(ToGraphviz(explanation), names);
  }
  return absl::OkStatus();
}

}  // namespace blasd::cli
