#include "cli/run.h"

#include <algorithm>
#include <iostream>
#include <map>
#include <numeric>
#include <span>
#include <utility>

#include "absl/strings/str_replace.h"
#include "cli/console.h"
#include "cli/formats/diagnostic.h"
#include "cli/graph_file.h"
#include "cli/graph_inputs.h"
#include "cli/input.h"
#include "cli/interrupt.h"
#include "cli/results.h"

namespace blasd::cli {
namespace {

using formats::TensorWriter;
using Paths = std::map<std::string, std::string>;  // By name.

absl::StatusOr<Paths> ParsePaths(const char* flag, const std::vector<std::string>& arguments) {
  Paths paths;
  for (const std::string& argument : arguments) {
    const size_t equals = argument.find('=');
    if (equals == 0 || equals == std::string::npos) {
      return Fail(Error::kInvalidValue, flag, " ", argument, ": expected NAME=FILE");
    }
    if (!paths.emplace(argument.substr(0, equals), argument.substr(equals + 1)).second) {
      return Fail(Error::kInvalidValue, flag, " ", argument, ": that name is given twice");
    }
  }
  return paths;
}

// Makes an output of each value that --out names.
absl::Status AddSavedValues(const Paths& saved, const GraphInputs& inputs, GraphFile& graph) {
  for (const auto& [name, path] : saved) {
    BLASD_RETURN_IF_ERROR(formats::Within(path, formats::FormatOf(path).status()));
    if (std::ranges::count(saved, path, &Paths::value_type::second) > 1) {
      return Fail(Error::kInvalidValue, "--out: ", path, " is given twice");
    }
    if (inputs.Find(name) != nullptr) continue;
    if (!graph.values.contains(name)) {
      return Fail(Error::kInvalidValue, "--out ", name, "=", path,
                  ": no input or node has that name");
    }
    if (std::ranges::count(graph.spec.outputs, name, &OutputSpec::name) == 0) {
      graph.spec.outputs.push_back({.name = name, .node = graph.values[name]});
    }
  }
  return absl::OkStatus();
}

Json ToJson(const Explanation& explanation) {
  Json passes = Json::array();
  for (const PassSummary& pass : explanation.passes) {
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
  return {{"passes", passes},
          {"dropped", explanation.dropped},
          {"reads", explanation.reads},
          {"writes", explanation.writes},
          {"scratch", explanation.scratch}};
}

// The daemon also offers 16-bit outputs, which a graph file cannot ask for.
absl::Status InGraphFile(const std::string& path, const absl::Status& status) {
  const std::string message =
      absl::StrReplaceAll(status.message(), {{"need f16, bf16, ", "need "}});
  return formats::Within(path, absl::Status(status.code(), message));
}

absl::Status Explain(const Client& client, const GraphSpec& graph, const RunOptions& options) {
  const absl::StatusOr<Explanation> explanation = client.Explain(graph, {.check = options.check});
  if (!explanation.ok()) return InGraphFile(options.graph, explanation.status());
  if (options.json) {
    PrintJson(ToJson(*explanation));
  } else {
    std::cout << (options.graphviz ? ToGraphviz(*explanation) : ToText(*explanation));
  }
  return absl::OkStatus();
}

// The NaN and Inf in the tensors that will be saved changed. A job's own report cannot tell what
// it made of them, since its nodes may cover an element any number of times.
absl::StatusOr<int64_t> CountNonfinite(const Client& client, const GraphInputs& inputs,
                                       const Paths& saved) {
  int64_t total = 0;
  for (const auto& [name, path] : saved) {
    const formats::TensorFile* file = inputs.Find(name);
    const Batch written = file == nullptr ? Batch{} : inputs.Written(*file);
    if (written.empty()) continue;
    const Outcome outcome = client.Run(
        {.nodes = {{.op = Op::kCountNan, .x = written}, {.op = Op::kCountInf, .x = written}},
         .outputs = {{.name = "nan", .node = 0}, {.name = "inf", .node = 1}}},
        {.check = CheckMode::kOff});
    for (const char* kind : {"nan", "inf"}) {
      BLASD_ASSIGN_OR_RETURN(const std::vector<int64_t> counts, outcome.Integers(kind));
      total = std::accumulate(counts.begin(), counts.end(), total);
    }
  }
  return total;
}

// Tells of each output that finite data made NaN or Inf, and refuses one that `guarded` would save.
absl::Status ReviewOutputs(const Outcome& outcome, const Paths& guarded, const std::string& path) {
  if (!BeganFinite(outcome)) return absl::OkStatus();
  for (const Finding& finding : outcome.report) {
    if (finding.side != Side::kOutput || finding.nan + finding.inf == 0) continue;
    const auto output = std::ranges::find(outcome.outputs, finding.operand, &Output::name);
    if (output == outcome.outputs.end()) continue;
    std::string text =
        absl::StrCat(path, ": finite data gave ", finding.nan, " NaN and ", finding.inf,
                     " Inf in \"", output->name, "\", of type ", Name(output->type));
    if (finding.inf > 0 && !IsWide(output->type)) {
      absl::StrAppend(&text, R"(; in "outputs", "type": ")",
                      IsComplex(output->type) ? "c128" : "f64", "\" has more range");
    }
    if (guarded.contains(output->name)) {
      return Fail(Error::kCheckNumericsFail, text, "; --check report saves the result anyway");
    }
    Note(absl::StrCat("warning: ", text));
  }
  return absl::OkStatus();
}

absl::StatusOr<Outcome> RunGuarded(const Client& client, const GraphSpec& graph,
                                   const GraphInputs& inputs, const Paths& saved,
                                   const RunOptions& options) {
  const Paths guarded = options.check ? Paths{} : saved;
  BLASD_ASSIGN_OR_RETURN(const int64_t before, CountNonfinite(client, inputs, guarded));
  Outcome outcome = client.Run(graph, {.check = options.check});
  for (const Finding& finding : FindingsToNote(outcome, options.check)) {
    Note(absl::StrCat(options.graph, ": ", Describe(finding)));
  }
  BLASD_RETURN_IF_ERROR(InGraphFile(options.graph, outcome.status));
  for (const uint32_t node : outcome.quick_returns) {
    Note(absl::StrCat("warning: ", options.graph, ": nodes[", node, "]: quick return"));
  }
  BLASD_ASSIGN_OR_RETURN(const int64_t after, CountNonfinite(client, inputs, guarded));
  if (after > before) {
    return Fail(Error::kCheckNumericsFail, options.graph, ": ",
                Counted(after - before, "finite element"),
                " would become NaN or Inf; --check report saves the result anyway");
  }
  BLASD_RETURN_IF_ERROR(ReviewOutputs(outcome, guarded, options.graph));
  return outcome;
}

absl::StatusOr<TensorWriter> WriteValue(const std::string& path, const Output& output) {
  const formats::Tensor tensor{.name = output.name,
                               .type = formats::ElementTypeOf(output.type),
                               .shape = {output.count},
                               .bytes = std::ssize(output.data)};
  BLASD_ASSIGN_OR_RETURN(TensorWriter writer, TensorWriter::Create(path, {.tensors = {tensor}}));
  BLASD_RETURN_IF_ERROR(writer.Add(tensor)(std::as_bytes(std::span(output.data))));
  return writer;
}

absl::StatusOr<TensorWriter> WriteInput(const std::string& path, const GraphInputs& inputs,
                                        const formats::TensorFile& file) {
  BLASD_ASSIGN_OR_RETURN(TensorWriter writer, TensorWriter::Create(path, file.contents()));
  BLASD_RETURN_IF_ERROR(inputs.Save(file, writer));
  return writer;
}

void PrintOutputs(const std::vector<Output>& outputs, bool json) {
  if (!json) {
    for (const Output& output : outputs) PrintNumbers(output.name, output);
    return;
  }
  Json list = Json::array();
  for (const Output& output : outputs) {
    list.push_back({{"name", output.name}, {"values", JsonNumbers(output)}});
  }
  PrintJson({{"outputs", list}});
}

// Saves what --out names, and prints the other outputs.
absl::Status Deliver(std::vector<Output> outputs, const GraphInputs& inputs, const Paths& saved,
                     bool json) {
  std::vector<TensorWriter> writers;
  for (const auto& [name, path] : saved) {
    const formats::TensorFile* file = inputs.Find(name);
    BLASD_ASSIGN_OR_RETURN(
        TensorWriter writer,
        file != nullptr ? WriteInput(path, inputs, *file)
                        : WriteValue(path, *std::ranges::find(outputs, name, &Output::name)));
    BLASD_RETURN_IF_ERROR(writer.Sync());
    writers.push_back(std::move(writer));
  }
  std::erase_if(outputs, [&](const Output& output) { return saved.contains(output.name); });
  PrintOutputs(outputs, json);
  BLASD_RETURN_IF_ERROR(FlushResults());
  for (TensorWriter& writer : writers) BLASD_RETURN_IF_ERROR(writer.Commit());
  return absl::OkStatus();
}

// Takes `inputs` by value, so that its buffers go before the caller's session.
absl::Status Execute(const Session& session, GraphSpec graph, GraphInputs inputs,
                     const Paths& saved, const RunOptions& options) {
  const bool explain = options.explain || options.graphviz;
  BLASD_RETURN_IF_ERROR(inputs.Load(session, /*elements=*/!explain, graph));
  if (explain) return Explain(session.client(), graph, options);
  BLASD_ASSIGN_OR_RETURN(Outcome outcome,
                         RunGuarded(session.client(), graph, inputs, saved, options));
  return Deliver(std::move(outcome.outputs), inputs, saved, options.json);
}

}  // namespace

absl::Status RunGraph(const RunOptions& options) {
  BLASD_ASSIGN_OR_RETURN(const Paths given, ParsePaths("--in", options.inputs));
  BLASD_ASSIGN_OR_RETURN(const Paths saved, ParsePaths("--out", options.outputs));
  BLASD_ASSIGN_OR_RETURN(GraphInputs inputs, GraphInputs::Open(given));
  BLASD_ASSIGN_OR_RETURN(GraphFile graph, ReadGraphFile(options.graph, inputs));
  BLASD_RETURN_IF_ERROR(AddSavedValues(saved, inputs, graph));
  if (graph.spec.outputs.empty() && saved.empty()) {
    Note(R"(warning: nothing is kept, since the graph has no "outputs" and there is no --out)");
  }
  DiscardOutputsOnInterrupt();
  BLASD_ASSIGN_OR_RETURN(const Session session, Session::Open(options.session));
  return Execute(session, std::move(graph.spec), std::move(inputs), saved, options);
}

}  // namespace blasd::cli
