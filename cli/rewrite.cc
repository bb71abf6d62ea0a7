#include "cli/rewrite.h"

#include <cmath>
#include <complex>
#include <functional>
#include <iostream>
#include <memory>
#include <utility>
#include <vector>

#include "cli/console.h"
#include "cli/global_norm.h"
#include "cli/results.h"

namespace blasd::cli {
namespace {

// What a scaling did, by the reports from before and after it. Scaling never makes an element
// finite or non-zero, so the differences of the counts are exact.
struct Damage {
  int64_t made_nonfinite = 0;
  int64_t made_zero = 0;
};

Damage DamageOf(const stream::Result& result) {
  Damage damage;
  for (const Finding& finding : result.report) {
    if (finding.side == Side::kOutput) continue;
    const int sign = finding.side == Side::kAfter ? 1 : -1;
    damage.made_nonfinite += sign * (finding.nan + finding.inf);
    damage.made_zero += sign * finding.zero;
  }
  return damage;
}

// A copy of FILE on its way to OUT, in which the chosen tensors are replaced.
class Rewrite {
 public:
  Rewrite(Workspace& workspace, const Input& input, const RewriteOptions& options)
      : workspace_(workspace), input_(input), options_(options) {}

  // `more_bytes` is work besides the copy itself.
  absl::Status Begin(const char* activity, int64_t more_bytes = 0) {
    BLASD_ASSIGN_OR_RETURN(targets_, workspace_.Create(options_.output, input_.file.contents));
    for (const formats::Tensor& tensor : input_.file.tensors()) more_bytes += tensor.bytes;
    return workspace_.Begin(activity, more_bytes);
  }

  // Replaces a tensor by what a graph with one scaling in it makes of it.
  // With `by_zero`, the zeros that it makes are no underflow.
  absl::StatusOr<stream::Result> Scale(const ChosenTensor& chosen, bool by_zero,
                                       const std::function<void(Graph&, OpenTensor&)>& build) {
    OpenTensor open(chosen);
    open.array->target = std::move(targets_[chosen.tensor - input_.file.tensors().data()]);
    Graph graph;
    build(graph, open);
    BLASD_ASSIGN_OR_RETURN(
        stream::Result result,
        workspace_.Run(graph.spec(), open.operands, options_.input.check, chosen.tensor->bytes));
    BLASD_RETURN_IF_ERROR(input_.Review(chosen, result));
    BLASD_RETURN_IF_ERROR(ReviewDamage(chosen, DamageOf(result), by_zero));
    BLASD_RETURN_IF_ERROR(workspace_.MoveToTarget(*open.array));  // After a quick return.
    return result;
  }

  // Prints `text`, or `json` if that was asked for. OUT appears last, once nothing else can fail.
  absl::Status Finish(const std::string& text, Json json) {
    for (size_t i = 0; i < targets_.size(); ++i) {
      if (targets_[i] == nullptr) continue;
      BLASD_RETURN_IF_ERROR(workspace_.Copy(input_.file.tensors()[i].open(), targets_[i]));
    }
    BLASD_RETURN_IF_ERROR(workspace_.End());
    if (options_.json) {
      json["skipped"] = input_.skipped;
      PrintJson(json);
    } else {
      std::cout << text;
    }
    return workspace_.Commit();
  }

 private:
  absl::Status ReviewDamage(const ChosenTensor& chosen, Damage damage, bool by_zero) const {
    const std::string label = input_.file.Label(*chosen.tensor);
    if (damage.made_nonfinite > 0 && !options_.input.check) {
      return Fail(Error::kCheckNumericsFail, label, ": ",
                  Counted(damage.made_nonfinite, "finite element"),
                  " would become NaN or Inf; --check report saves the result anyway");
    }
    if (damage.made_zero > 0 && !by_zero) {
      Note(absl::StrCat(label, ": ", Counted(damage.made_zero, "element"), " underflowed to zero"));
    }
    return absl::OkStatus();
  }

  Workspace& workspace_;
  const Input& input_;
  const RewriteOptions& options_;
  std::vector<formats::StorePtr> targets_;  // By tensor. Null once it has been replaced.
};

struct Clipping {
  double norm = 0;
  double factor = 1;
  // The norm's partial. A factor may be too small for f64, so the job that scales works it out
  // again.
  std::shared_ptr<stream::Array> partial;
};

// A limit of -0 must not change any sign.
Value ClipFactor(Graph& graph, Value norm, double max_norm) {
  return graph.DivideOr(std::abs(max_norm), norm, 1.0);
}

// CHECK_NUMERICS_FAIL unless the global norm is finite.
absl::StatusOr<Clipping> MeasureForClip(Workspace& workspace, const Input& input, double max_norm) {
  std::vector<Partial> partials;
  bool all_finite = true;
  for (const ChosenTensor& chosen : input.tensors) {
    const OpenTensor open(chosen);
    Graph graph;
    const Value norm = NormOfAll(graph, open.x);
    graph.OutputPartial("partial", norm);
    graph.Output("nrm2", norm, DType::kF64);  // For the numerics report.
    BLASD_ASSIGN_OR_RETURN(
        const stream::Result result,
        workspace.Run(graph.spec(), open.operands, input.options.check, chosen.tensor->bytes));
    BLASD_RETURN_IF_ERROR(input.Review(chosen, result));
    BLASD_ASSIGN_OR_RETURN(partials.emplace_back(), result.outputs.front().First<Partial>());
    all_finite &= BeganFinite(result);
  }

  BLASD_ASSIGN_OR_RETURN(const auto array, ArrayOfPartials(partials));
  stream::Operands operands;
  Graph graph;
  const Value norm = MergeNorms(graph, operands, array);
  graph.Output("nrm2", norm);
  graph.Output("factor", graph.Min(ClipFactor(graph, norm, max_norm), 1.0));
  graph.OutputPartial("partial", norm);
  BLASD_ASSIGN_OR_RETURN(const stream::Result result,
                         workspace.Run(graph.spec(), operands, CheckMode::kOff, 0));
  Clipping clipping{.partial = std::make_shared<stream::Array>(result.outputs[2])};
  BLASD_ASSIGN_OR_RETURN(clipping.norm, result.outputs[0].First<double>());
  BLASD_ASSIGN_OR_RETURN(clipping.factor, result.outputs[1].First<double>());
  if (std::isfinite(clipping.norm)) return clipping;
  return Fail(Error::kCheckNumericsFail, input.file.path,
              all_finite ? ": every element is finite, but the global norm overflowed f64"
                         : absl::StrCat(": the global norm is ", NumberText(clipping.norm),
                                        "; `blasd check` shows why"));
}

}  // namespace

absl::Status Scal(const RewriteOptions& options, double alpha, std::optional<double> alphai) {
  Workspace workspace(options.session);
  BLASD_ASSIGN_OR_RETURN(const Input input,
                         Input::Open(workspace, options.input, {.op = Op::kScal, .writes = true}));
  const std::complex<double> complex_alpha(alpha, alphai.value_or(0));
  for (const ChosenTensor& chosen : input.tensors) {
    if (complex_alpha.imag() == 0 || IsComplex(chosen.tensor->type.computed_as)) continue;
    return Fail(Error::kInvalidValue, input.file.Label(*chosen.tensor),
                ": --alphai makes alpha complex, but the tensor holds ", chosen.tensor->type.name);
  }
  Rewrite rewrite(workspace, input, options);
  BLASD_RETURN_IF_ERROR(rewrite.Begin("scal"));
  Json tensors = Json::array();
  for (const ChosenTensor& chosen : input.tensors) {
    // `--alphai 0` selects cscal over csscal, and is harmless to real data.
    const bool is_complex = alphai && IsComplex(chosen.tensor->type.computed_as);
    const auto build = [&](Graph& graph, const OpenTensor& open) {
      graph.Scal(open.x, is_complex ? Term(complex_alpha) : Term(alpha));
    };
    BLASD_RETURN_IF_ERROR(rewrite.Scale(chosen, complex_alpha == 0.0, build).status());
    tensors.push_back({{"name", chosen.tensor->name}});
  }
  return rewrite.Finish("", {{"tensors", tensors}});
}

absl::Status Normalize(const RewriteOptions& options, bool all) {
  InputOptions rows = options.input;
  if (!rows.layout.axis && !rows.layout.is_blas()) rows.layout.axis = -1;
  Workspace workspace(options.session);
  BLASD_ASSIGN_OR_RETURN(const Input input, Input::Open(workspace, rows, {.writes = true}));
  if (input.file.tensors().size() > 1 && options.input.patterns.empty() && !all) {
    return Fail(Error::kInvalidValue, input.file.path, ": it holds ", input.file.tensors().size(),
                " tensors; choose with --tensor NAME, or give --all");
  }
  Rewrite rewrite(workspace, input, options);
  BLASD_RETURN_IF_ERROR(rewrite.Begin("normalize"));
  Json tensors = Json::array();
  for (const ChosenTensor& chosen : input.tensors) {
    const auto build = [](Graph& graph, const OpenTensor& open) {
      graph.Output("left_alone", blasd::Normalize(graph, {open.x}).left_alone);
    };
    BLASD_ASSIGN_OR_RETURN(const stream::Result result, rewrite.Scale(chosen, false, build));
    BLASD_ASSIGN_OR_RETURN(const int64_t left_alone, result.outputs.front().First<int64_t>());
    if (left_alone > 0) {
      Note(absl::StrCat(input.file.Label(*chosen.tensor), ": ", Counted(left_alone, "row"),
                        " left alone, for being all zeros or holding a NaN or Inf"));
    }
    tensors.push_back({{"name", chosen.tensor->name}, {"left_alone", left_alone}});
  }
  return rewrite.Finish("", {{"tensors", tensors}});
}

// In two steps rather than as the recipe's one graph, so that nothing is written before the norm
// is known to be finite, and nothing is sent twice if it is within the limit.
absl::Status Clip(const RewriteOptions& options, double max_norm) {
  if (std::isnan(max_norm) || max_norm < 0) {
    return Fail(Error::kInvalidValue, "--max-norm is ", max_norm, "; it must be 0 or more");
  }
  Workspace workspace(options.session);
  BLASD_ASSIGN_OR_RETURN(const Input input, Input::Open(workspace, options.input, {.writes = true},
                                                        Unreadable::kRefuse));
  if (input.tensors.empty()) {
    return Fail(Error::kInvalidValue, input.file.path, ": it has no floating tensor to clip");
  }
  Rewrite rewrite(workspace, input, options);
  BLASD_RETURN_IF_ERROR(rewrite.Begin("clip", input.ChosenBytes()));
  BLASD_ASSIGN_OR_RETURN(const Clipping clipping, MeasureForClip(workspace, input, max_norm));
  const auto& [norm, factor, partial] = clipping;
  if (factor < 1) {
    BLASD_RETURN_IF_ERROR(workspace.MakeResident(*partial));
    const auto build = [&](Graph& graph, OpenTensor& open) {
      const Value global_norm = MergeNorms(graph, open.operands, clipping.partial);
      graph.Scal(open.x, ClipFactor(graph, global_norm, max_norm));
    };
    for (const ChosenTensor& chosen : input.tensors) {
      BLASD_RETURN_IF_ERROR(rewrite.Scale(chosen, max_norm == 0, build).status());
    }
  }
  return rewrite.Finish(
      absl::StrCat("nrm2\t", NumberText(norm), "\nfactor\t", NumberText(factor), "\n"),
      {{"nrm2", norm}, {"factor", factor}});
}

}  // namespace blasd::cli
