#include "cli/run.h"

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <utility>

#include "blasd/limits.h"
#include "cli/attempts.h"
#include "cli/console.h"
#include "cli/explain.h"
#include "cli/graph_file.h"
#include "cli/graph_inputs.h"
#include "cli/input.h"
#include "cli/overflow.h"
#include "cli/results.h"
#include "cli/workspace.h"

namespace blasd::cli {
namespace {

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

absl::StatusOr<GraphInputs> OpenInputs(Workspace& workspace, const Paths& paths) {
  std::map<std::string, formats::TensorFile> files;
  for (const auto& [name, path] : paths) {
    BLASD_ASSIGN_OR_RETURN(files[name], workspace.Open(path));
  }
  return GraphInputs(std::move(files));
}

// Makes an output of each value that --out names.
absl::Status AddSavedValues(const Paths& saved, const GraphInputs& inputs, GraphFile& graph) {
  for (const auto& [name, path] : saved) {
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

// Warns of inputs that are allowed as they are, but that usually come of a mistyped name.
void NoteLooseEnds(const Paths& given, const Paths& saved, const GraphInputs& inputs) {
  for (const auto& [name, path] : given) {
    const formats::TensorFile& file = *inputs.Find(name);
    if (saved.contains(name) && !inputs.Writes(file)) {
      Note(absl::StrCat("warning: --out saves ", name, " unchanged, since no node writes it"));
    } else if (!saved.contains(name) && inputs.Writes(file)) {
      Note(absl::StrCat("warning: what the graph writes to ", name,
                        " is dropped, since there is no --out ", name, "=FILE"));
    } else if (!inputs.Uses(file)) {
      Note(absl::StrCat("warning: no node uses the input ", name));
    }
  }
}

class GraphRun {
 public:
  GraphRun(Workspace& workspace, const GraphInputs& inputs, const GraphFile& graph,
           const RunOptions& options)
      : workspace_(workspace), inputs_(inputs), graph_(graph), options_(options) {}

  absl::Status Run(const Paths& given, const Paths& saved) {
    std::optional<stream::Result> result;
    if (OnlyRewritesNames(given, saved)) {
      BLASD_RETURN_IF_ERROR(workspace_.Begin("run", inputs_.ChosenBytes()));
      BLASD_ASSIGN_OR_RETURN(
          result, workspace_.RunInPlace(WithInfCounts(), inputs_.operands(), options_.check,
                                        /*stays_finite=*/false, inputs_.ChosenBytes()));
    }
    if (!result) {
      BLASD_ASSIGN_OR_RETURN(result, RunToTargets(saved));
    }
    BLASD_RETURN_IF_ERROR(Review(*result));
    BLASD_RETURN_IF_ERROR(RefuseNewNonfinite(*result));
    BLASD_RETURN_IF_ERROR(ReviewOutputs(*result));
    return Deliver(*result);
  }

 private:
  struct SavedTensor {
    const formats::Tensor* tensor;
    formats::StorePtr target;
    std::shared_ptr<stream::Array> written;  // Null if the graph leaves it as it is.
  };

  // Whether --out saves just the inputs that the graph writes, each to the name that it came from.
  bool OnlyRewritesNames(const Paths& given, const Paths& saved) const {
    Paths written = given;
    std::erase_if(written,
                  [&](const auto& input) { return !inputs_.Writes(*inputs_.Find(input.first)); });
    std::set<std::string> names;
    for (const auto& [name, path] : written) {
      if (path.starts_with('@')) names.insert(path);
    }
    return !saved.empty() && saved == written && names.size() == written.size();
  }

  absl::StatusOr<stream::Result> RunToTargets(const Paths& saved) {
    for (const auto& [name, path] : saved) {
      const formats::TensorFile* file = inputs_.Find(name);
      BLASD_RETURN_IF_ERROR(file != nullptr ? PlanToSave(*file, path) : PlanToSave(name, path));
    }
    int64_t bytes = inputs_.ChosenBytes();
    for (const SavedTensor& each : saved_tensors_) bytes += each.written ? 0 : each.tensor->bytes;
    BLASD_RETURN_IF_ERROR(workspace_.Begin("run", bytes));
    return workspace_.Run(WithInfCounts(), inputs_.operands(), options_.check,
                          inputs_.ChosenBytes());
  }

  absl::Status PlanToSave(const formats::TensorFile& file, const std::string& path) {
    BLASD_ASSIGN_OR_RETURN(const auto targets, workspace_.Create(path, file.contents));
    for (size_t i = 0; i < targets.size(); ++i) {
      const formats::Tensor& tensor = file.tensors()[i];
      saved_tensors_.push_back({&tensor, targets[i], inputs_.Written(tensor)});
      if (saved_tensors_.back().written) saved_tensors_.back().written->target = targets[i];
    }
    return absl::OkStatus();
  }

  absl::Status PlanToSave(const std::string& value, const std::string& path) {
    const OutputSpec& output = *std::ranges::find(graph_.spec.outputs, value, &OutputSpec::name);
    formats::Tensor tensor{
        .name = value,
        .type = formats::ElementTypeOf(output.type.value_or(graph_.types[output.node])),
        .shape = graph_.shapes[output.node]};
    tensor.bytes = tensor.length() * tensor.type.size;
    BLASD_ASSIGN_OR_RETURN(const auto targets, workspace_.Create(path, {.tensors = {tensor}}));
    saved_values_[value] = targets.front();
    return absl::OkStatus();
  }

  absl::Status Review(const stream::Result& result) const {
    for (const Finding& finding : FindingsToNote(result, options_.check)) {
      Note(absl::StrCat(options_.graph, ": ", Describe(finding)));
    }
    if (result.failed_check) {
      return Fail(Error::kCheckNumericsFail, options_.graph, ": ", Describe(*result.failed_check));
    }
    for (const uint32_t node : result.quick_returns) {
      if (graph_.has_blas_batch[node]) {
        NoteQuickReturn(absl::StrCat(options_.graph, ": nodes[", node, "]"));
      }
    }
    return absl::OkStatus();
  }

  // The report cannot tell how many NaN and Inf are new, since nodes may cover an element any
  // number of times. So if a write left any, the saved tensors are counted before and after.
  absl::Status RefuseNewNonfinite(const stream::Result& result) {
    const auto left_bad = [](const Finding& f) {
      return f.side == Side::kAfter && stream::IsBad(f);
    };
    if (options_.check || std::ranges::none_of(result.report, left_bad)) return absl::OkStatus();
    int64_t made = 0;
    for (const SavedTensor& each : saved_tensors_) {
      if (each.written == nullptr) continue;
      BLASD_ASSIGN_OR_RETURN(
          const int64_t before,
          CountNonfinite(stream::Array::Of(*each.tensor, formats::LargeIntegers::kRound)));
      BLASD_ASSIGN_OR_RETURN(const int64_t after, CountNonfinite(each.written));
      made += std::max<int64_t>(after - before, 0);
    }
    if (made == 0) return absl::OkStatus();
    return Fail(Error::kCheckNumericsFail, options_.graph, ": ", Counted(made, "finite element"),
                " would become NaN or Inf; --check report saves the result anyway");
  }

  absl::StatusOr<int64_t> CountNonfinite(const std::shared_ptr<stream::Array>& array) {
    stream::Operands operands;
    Graph graph;
    const Census census = graph.Check(operands.Add(array, {.n = array->length}));
    graph.Output("nan", census.nan);
    graph.Output("inf", census.inf);
    BLASD_ASSIGN_OR_RETURN(const stream::Result result,
                           workspace_.Run(graph.spec(), operands, CheckMode::kOff, 0));
    BLASD_ASSIGN_OR_RETURN(const int64_t nan, result.outputs[0].First<int64_t>());
    BLASD_ASSIGN_OR_RETURN(const int64_t inf, result.outputs[1].First<int64_t>());
    return nan + inf;
  }

  // The graph, with one more output for each of 32 bits: how many of its numbers are Inf before
  // they are rounded to that. Any others overflowed the output's type, and a wider type would hold
  // them.
  GraphSpec WithInfCounts() {
    GraphSpec spec = graph_.spec;
    for (const OutputSpec& output : graph_.spec.outputs) {
      const DType type = output.type.value_or(graph_.types[output.node]);
      const bool has_room =
          std::ssize(spec.nodes) < kMaxNodes && std::ssize(spec.outputs) < kMaxOutputs;
      if (options_.check == CheckMode::kOff || IsInteger(type) || IsWide(type) || !has_room) {
        continue;
      }
      std::string name = absl::StrCat(spec.nodes.size());
      while (graph_.values.contains(name)) name += '\'';
      inf_counts_[output.name] = spec.outputs.size();
      spec.outputs.push_back({name, static_cast<uint32_t>(spec.nodes.size())});
      spec.nodes.push_back({.op = Op::kCountInf, .operands = {NodeRef{output.node}}});
    }
    return spec;
  }

  // Tells of each output that finite data made NaN or Inf, and refuses to save one unasked.
  absl::Status ReviewOutputs(const stream::Result& result) {
    const std::vector<OutputSpec>& outputs = graph_.spec.outputs;
    const bool began_finite = BeganFinite(result);
    for (Finding finding : result.report) {
      if (finding.side != Side::kOutput || !stream::IsBad(finding)) continue;
      const auto output = std::ranges::find(outputs, finding.operand, &OutputSpec::name);
      const DType type = result.outputs[output - outputs.begin()].type;
      BLASD_ASSIGN_OR_RETURN(const int64_t too_narrow, CountTooNarrow(result, finding));
      finding.inf -= CountEmptyExtremes(finding.node);
      if (finding.nan + finding.inf == 0) continue;
      int64_t inf = finding.inf;
      if (!began_finite) {
        BLASD_ASSIGN_OR_RETURN(inf, CountOverflows(finding, too_narrow));
        if (inf == 0) continue;
      }
      std::string text = absl::StrCat(options_.graph, ": finite data gave ",
                                      began_finite ? absl::StrCat(finding.nan, " NaN and ") : "",
                                      inf, " Inf in \"", output->name, "\", of type ", Name(type));
      if (too_narrow > 0) {
        absl::StrAppend(&text, R"(; in "outputs", "type": ")", Name(stream::WideType(type)),
                        "\" has more range");
      }
      if (began_finite && !options_.check && saved_values_.contains(output->name)) {
        return Fail(Error::kCheckNumericsFail, text, "; --check report saves the result anyway");
      }
      Note(absl::StrCat("warning: ", text));
    }
    return absl::OkStatus();
  }

  // The numbers of a node that are the max or the min of nothing, which is Inf by definition.
  // NOLINTNEXTLINE(misc-no-recursion): a node refers only to earlier ones.
  int64_t CountEmptyExtremes(uint32_t index) const {
    const std::vector<NodeSpec>& nodes = graph_.spec.nodes;
    const auto count_of = [this](uint32_t node) {
      return formats::Tensor{.shape = graph_.shapes[node]}.length();
    };
    const NodeSpec& node = nodes[index];
    const bool is_extreme = node.op == Op::kMaxValue || node.op == Op::kMinValue;
    if (!is_extreme && node.op != Op::kMerge) return 0;
    if (!node.x.empty()) {
      int64_t empty = 0;
      for (const Piece& piece : node.x) {
        if (piece.n <= 0 || piece.inc <= 0) empty += std::max<int64_t>(piece.count, 0);
      }
      return empty;
    }
    const uint32_t parts = std::get<NodeRef>(node.operands.front()).index;
    const bool of_extremes = nodes[parts].op == Op::kMaxValue || nodes[parts].op == Op::kMinValue;
    return (is_extreme || of_extremes) && CountEmptyExtremes(parts) == count_of(parts) ? 1 : 0;
  }

  // The numbers of an output that are Inf only because of its type.
  absl::StatusOr<int64_t> CountTooNarrow(const stream::Result& result,
                                         const Finding& output) const {
    const auto count = inf_counts_.find(output.operand);
    if (count == inf_counts_.end()) return 0;
    BLASD_ASSIGN_OR_RETURN(const int64_t inf, result.outputs[count->second].First<int64_t>());
    return output.inf - inf;
  }

  // The Inf of an output that are known to come from finite vectors, though other vectors are not
  // finite. Beyond `too_narrow`, that takes a reduction whose vectors can be read again.
  absl::StatusOr<int64_t> CountOverflows(const Finding& output, int64_t too_narrow) {
    const NodeSpec& node = graph_.spec.nodes[output.node];
    const auto walks_forwards = [](const Piece& piece) { return piece.inc > 0; };
    if (output.inf == too_narrow || !IsReduction(node.op) || node.x.empty() ||
        !std::ranges::all_of(node.x, walks_forwards) ||
        !std::ranges::all_of(node.y, walks_forwards) ||
        std::ranges::any_of(graph_.spec.nodes, IsWrite, &NodeSpec::op)) {
      return too_narrow;
    }
    BLASD_ASSIGN_OR_RETURN(const int64_t of_bad_vectors,
                           CountInfOfBadVectors(workspace_, inputs_.operands(), node));
    return output.inf - of_bad_vectors;
  }

  // Saves what --out names, and prints the other outputs.
  absl::Status Deliver(const stream::Result& result) {
    for (const auto& [tensor, target, written] : saved_tensors_) {
      BLASD_RETURN_IF_ERROR(written ? workspace_.MoveToTarget(*written)
                                    : workspace_.Copy(tensor->open(), target));
    }
    std::vector<NamedNumbers> printed;
    for (size_t i = 0; i < graph_.spec.outputs.size(); ++i) {
      const OutputSpec& output = graph_.spec.outputs[i];
      if (const auto saved = saved_values_.find(output.name); saved != saved_values_.end()) {
        BLASD_RETURN_IF_ERROR(workspace_.Copy(result.outputs[i].store, saved->second));
      } else {
        printed.push_back({output.name, graph_.shapes[output.node], result.outputs[i],
                           graph_.tensors[output.node]});
      }
    }
    return workspace_.Finish([&] {
      return options_.json ? PrintAsJson("outputs", printed, Json::object())
                           : PrintAsText(printed, /*labelled=*/true);
    });
  }

  Workspace& workspace_;
  const GraphInputs& inputs_;
  const GraphFile& graph_;
  const RunOptions& options_;
  std::vector<SavedTensor> saved_tensors_;
  std::map<std::string, formats::StorePtr> saved_values_;
  std::map<std::string, size_t>
      inf_counts_;  // By an output's name, the output that counts its Inf.
};

absl::Status TryRunGraph(Workspace& workspace, const RunOptions& options) {
  BLASD_ASSIGN_OR_RETURN(const Paths given, ParsePaths("--in", options.inputs));
  BLASD_ASSIGN_OR_RETURN(const Paths saved, ParsePaths("--out", options.outputs));
  BLASD_ASSIGN_OR_RETURN(GraphInputs inputs, OpenInputs(workspace, given));
  BLASD_ASSIGN_OR_RETURN(GraphFile graph, ReadGraphFile(options.graph, inputs));
  graph.spec.reproducible |= options.session.reproducible;
  BLASD_RETURN_IF_ERROR(AddSavedValues(saved, inputs, graph));
  if (graph.spec.outputs.empty() && saved.empty()) {
    Note(R"(warning: nothing is kept, since the graph has no "outputs" and there is no --out)");
  }
  if (options.explain || options.graphviz) {
    const PlanForm form = options.json       ? PlanForm::kJson
                          : options.graphviz ? PlanForm::kGraphviz
                                             : PlanForm::kText;
    return Explain(graph, inputs.operands(), options.check.value_or(CheckMode::kReport), form);
  }
  NoteLooseEnds(given, saved, inputs);
  return GraphRun(workspace, inputs, graph, options).Run(given, saved);
}

}  // namespace

absl::Status RunGraph(const RunOptions& options) {
  return RunAttempts(options.session,
                     [&](Workspace& workspace) { return TryRunGraph(workspace, options); });
}

}  // namespace blasd::cli
