#include "cli/reduce.h"

#include <utility>
#include <vector>

#include "cli/results.h"

namespace blasd::cli {
namespace {

// One tensor at a time, so that the pool need only hold the largest.
absl::StatusOr<Output> ReducePart(Op op, const Session& session, const Input& input,
                                  const Part& part, const ReduceOptions& options) {
  BLASD_ASSIGN_OR_RETURN(const Buffer buffer, session.Upload(input.file, *part.tensor));
  GraphSpec graph{.nodes = {{.op = op, .x = part.arrangement.In(buffer.id())}},
                  .outputs = {{.name = Name(op)}}};
  if (options.f64) graph.outputs.front().type = DType::kF64;
  Outcome outcome = session.client().Run(graph, {.check = options.input.check});
  BLASD_RETURN_IF_ERROR(Review(outcome, input.file.Label(*part.tensor), options.input));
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
