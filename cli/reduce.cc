#include "cli/reduce.h"

#include <cmath>
#include <string>
#include <vector>

#include "cli/console.h"
#include "cli/results.h"

namespace blasd::cli {
namespace {

// Tells of the results that are not finite though their vectors are.
absl::Status NoteOverflow(Workspace& workspace, const Input& input, const Part& part,
                          const stream::Result& result) {
  if (result.report.empty()) return absl::OkStatus();
  const Finding& of_results = result.report.back();
  if (of_results.side != Side::kOutput || of_results.inf == 0) return absl::OkStatus();
  int64_t overflowed = of_results.inf;
  if (!BeganFinite(result)) {
    // The report has totals only. A vector with an Inf and no NaN has Inf as its peak.
    const OpenPart open(part);
    Graph graph;
    const Value infinite = graph.Equal(graph.Amax(open.x), HUGE_VAL);
    const Value has_inf = graph.Check(open.x).inf > 0.0;
    graph.Output("vectors", graph.Asum(infinite * has_inf), DType::kF64);
    BLASD_ASSIGN_OR_RETURN(const stream::Result found,
                           workspace.Run(graph.spec(), open.operands, CheckMode::kOff, 0));
    BLASD_ASSIGN_OR_RETURN(const double vectors, found.outputs.front().First<double>());
    overflowed -= static_cast<int64_t>(vectors);
  }
  if (overflowed == 0) return absl::OkStatus();
  const DType type = result.outputs.front().type;
  Note(absl::StrCat("warning: ", input.file.Label(*part.tensor), ": ",
                    Counted(overflowed, "result"), " of finite data overflowed ", Name(type),
                    type == DType::kF32 ? "; --f64 has the range" : ""));
  return absl::OkStatus();
}

}  // namespace

absl::Status Reduce(Op op, const ReduceOptions& options) {
  Workspace workspace(options.session);
  BLASD_ASSIGN_OR_RETURN(const Input input, Input::Open(workspace, options.input, {.op = op}));
  BLASD_RETURN_IF_ERROR(workspace.Begin(Name(op), input.ChosenBytes()));
  std::vector<NamedNumbers> all;
  for (const Part& part : input.parts) {
    const OpenPart open(part);
    GraphSpec graph{.nodes = {{.op = op, .x = {open.x}}}, .outputs = {{.name = Name(op)}}};
    if (options.f64) graph.outputs.front().type = DType::kF64;
    BLASD_ASSIGN_OR_RETURN(
        const stream::Result result,
        workspace.Run(graph, open.operands, options.input.check, part.tensor->bytes));
    BLASD_RETURN_IF_ERROR(input.Review(part, result));
    BLASD_RETURN_IF_ERROR(NoteOverflow(workspace, input, part, result));
    all.push_back({part.tensor->name, part.arrangement.result_shape, result.outputs.front()});
  }
  BLASD_RETURN_IF_ERROR(workspace.End());

  if (!options.json) return PrintAsText(all, /*labelled=*/input.file.tensors().size() > 1);
  return PrintAsJson("tensors", all,
                     input.skipped.empty() ? Json::object() : Json{{"skipped", input.skipped}});
}

}  // namespace blasd::cli
