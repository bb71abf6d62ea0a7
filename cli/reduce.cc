#include "cli/reduce.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "cli/console.h"
#include "cli/results.h"

namespace blasd::cli {
namespace {

// Tells of the results that are not finite though their vectors are.
absl::Status NoteOverflow(const Client& client, const Batch& x, const Outcome& outcome,
                          const std::string& label) {
  const bool any = std::ranges::any_of(outcome.report, [](const Finding& finding) {
    return finding.side == Side::kOutput && finding.inf > 0;
  });
  if (!any) return absl::OkStatus();
  const Output& output = outcome.outputs.front();
  BLASD_ASSIGN_OR_RETURN(const std::vector<double> results, outcome.Reals(output.name));
  // The report has totals only, and another vector may hold a NaN or Inf of its own.
  const GraphSpec search{.nodes = {{.op = Op::kFirstNonfinite, .x = x}},
                         .outputs = {{.name = "first"}}};
  const Outcome found = client.Run(search, {.check = CheckMode::kOff});
  BLASD_ASSIGN_OR_RETURN(const std::vector<int64_t> first, found.Integers("first"));
  int64_t overflowed = 0;
  for (size_t i = 0; i < results.size(); ++i) {
    if (first[i] < 0 && !std::isfinite(results[i])) ++overflowed;
  }
  if (overflowed > 0) {
    Note(absl::StrCat("warning: ", label, ": ", Counted(overflowed, "result"),
                      " of finite data overflowed ", Name(output.type),
                      output.type == DType::kF32 ? "; --f64 has the range" : ""));
  }
  return absl::OkStatus();
}

// One tensor at a time, so that the pool need only hold the largest.
absl::StatusOr<Output> ReducePart(Op op, const Session& session, const Input& input,
                                  const Part& part, const ReduceOptions& options) {
  BLASD_ASSIGN_OR_RETURN(const Buffer buffer, session.Upload(input.file, *part.tensor));
  GraphSpec graph{.nodes = {{.op = op, .x = part.arrangement.In(buffer.id())}},
                  .outputs = {{.name = Name(op)}}};
  if (options.f64) graph.outputs.front().type = DType::kF64;
  Outcome outcome = session.client().Run(graph, {.check = options.input.check});
  const std::string label = input.file.Label(*part.tensor);
  BLASD_RETURN_IF_ERROR(Review(outcome, label, {&part, 1}, options.input));
  BLASD_RETURN_IF_ERROR(NoteOverflow(session.client(), graph.nodes.front().x, outcome, label));
  Output output = part.arrangement.InNumPyOrder(std::move(outcome.outputs.front()));
  output.name = part.tensor->name;
  return output;
}

}  // namespace

absl::Status Reduce(Op op, const ReduceOptions& options) {
  BLASD_ASSIGN_OR_RETURN(const Input input, Input::Open(options.input, {}));
  BLASD_ASSIGN_OR_RETURN(const Session session, Session::Open(options.session));
  std::vector<Output> outputs;
  for (const Part& part : input.parts) {
    BLASD_ASSIGN_OR_RETURN(outputs.emplace_back(), ReducePart(op, session, input, part, options));
  }

  if (!options.json) {
    const bool labelled = input.file.tensors().size() > 1;
    for (const Output& output : outputs) PrintNumbers(labelled ? output.name : "", output);
    return absl::OkStatus();
  }
  Json result = {{"tensors", Json::array()}};
  for (const Output& output : outputs) {
    result["tensors"].push_back({{"name", output.name}, {"values", JsonNumbers(output)}});
  }
  if (!input.skipped.empty()) result["skipped"] = input.skipped;
  PrintJson(result);
  return absl::OkStatus();
}

}  // namespace blasd::cli
