#include "cli/overflow.h"

#include <utility>

namespace blasd::cli {

absl::StatusOr<int64_t> CountInfOfBadVectors(Workspace& workspace, const stream::Operands& operands,
                                             const NodeSpec& reduction) {
  GraphSpec graph;
  const auto add = [&graph](NodeSpec node) {
    graph.nodes.push_back(std::move(node));
    return NodeRef{static_cast<uint32_t>(graph.nodes.size() - 1)};
  };
  const Constant zero{.value = 0.0};
  const NodeRef results = add(reduction);
  const NodeRef in_x = add({.op = Op::kFirstNonfinite, .x = reduction.x});
  const NodeRef in_y =
      IsPaired(reduction.op) ? add({.op = Op::kFirstNonfinite, .x = reduction.y}) : in_x;
  const NodeRef in_either = add({.op = Op::kMax, .operands = {in_x, in_y}});
  const NodeRef is_finite = add({.op = Op::kLess, .operands = {in_either, zero}});
  const NodeRef of_bad = add({.op = Op::kWhere, .operands = {is_finite, zero, results}});
  graph.outputs = {{"count", add({.op = Op::kCountInf, .operands = {of_bad}}).index}};
  BLASD_ASSIGN_OR_RETURN(const stream::Result result,
                         workspace.Run(graph, operands, CheckMode::kOff, 0));
  return result.outputs.front().First<int64_t>();
}

}  // namespace blasd::cli
