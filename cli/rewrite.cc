#include "cli/rewrite.h"

#include <cmath>
#include <complex>
#include <functional>
#include <iostream>
#include <utility>
#include <vector>

#include "cli/console.h"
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

  // Replaces a part by what a graph with one scaling in it makes of it. Parts must come in order.
  // With `by_zero`, the zeros that it makes are no underflow.
  absl::StatusOr<stream::Result> Scale(const Part& part, bool by_zero,
                                       const std::function<void(Graph&, const Piece&)>& build) {
    BLASD_RETURN_IF_ERROR(CopyUpTo(part.tensor - input_.file.tensors().data()));
    const OpenPart open(part);
    open.array->target = targets_[written_++];
    Graph graph;
    build(graph, open.x);
    BLASD_ASSIGN_OR_RETURN(
        stream::Result result,
        workspace_.Run(graph.spec(), open.operands, options_.input.check, part.tensor->bytes));
    BLASD_RETURN_IF_ERROR(input_.Review(part, result));
    BLASD_RETURN_IF_ERROR(ReviewDamage(part, DamageOf(result), by_zero));
    BLASD_RETURN_IF_ERROR(workspace_.MoveToTarget(*open.array));  // After a quick return.
    return result;
  }

  // Prints `text`, or `json` if that was asked for. OUT appears last, once nothing else can fail.
  absl::Status Finish(const std::string& text, Json json) {
    BLASD_RETURN_IF_ERROR(CopyUpTo(targets_.size()));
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
  absl::Status ReviewDamage(const Part& part, Damage damage, bool by_zero) const {
    const std::string label = input_.file.Label(*part.tensor);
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

  absl::Status CopyUpTo(size_t end) {
    for (; written_ < end; ++written_) {
      BLASD_RETURN_IF_ERROR(
          workspace_.Copy(input_.file.tensors()[written_].open(), targets_[written_]));
    }
    return absl::OkStatus();
  }

  Workspace& workspace_;
  const Input& input_;
  const RewriteOptions& options_;
  std::vector<formats::StorePtr> targets_;
  size_t written_ = 0;  // Tensors.
};

// CHECK_NUMERICS_FAIL unless it is finite.
absl::StatusOr<double> FiniteGlobalNorm(Workspace& workspace, const Input& input) {
  std::vector<double> norms;
  bool all_finite = true;
  for (const Part& part : input.parts) {
    const OpenPart open(part);
    Graph graph;
    const Value each = graph.Nrm2(open.x);
    graph.Output("nrm2", part.arrangement.vectors() == 1 ? each : graph.Nrm2(each), DType::kF64);
    BLASD_ASSIGN_OR_RETURN(
        const stream::Result result,
        workspace.Run(graph.spec(), open.operands, input.options.check, part.tensor->bytes));
    BLASD_RETURN_IF_ERROR(input.Review(part, result));
    BLASD_ASSIGN_OR_RETURN(norms.emplace_back(), result.outputs.front().First<double>());
    all_finite &= BeganFinite(result);
  }
  BLASD_ASSIGN_OR_RETURN(const double norm, GlobalNorm(workspace, norms));
  if (std::isfinite(norm)) return norm;
  return Fail(Error::kCheckNumericsFail, input.file.path,
              all_finite ? ": every element is finite, but the global norm overflowed f64"
                         : absl::StrCat(": the global norm is ", NumberText(norm),
                                        "; `blasd check` shows why"));
}

}  // namespace

absl::Status Scal(const RewriteOptions& options, double alpha, std::optional<double> alphai) {
  Workspace workspace(options.session);
  BLASD_ASSIGN_OR_RETURN(const Input input,
                         Input::Open(workspace, options.input, {.op = Op::kScal, .writes = true}));
  const std::complex<double> complex_alpha(alpha, alphai.value_or(0));
  for (const Part& part : input.parts) {
    if (complex_alpha.imag() == 0 || IsComplex(part.tensor->type.computed_as)) continue;
    return Fail(Error::kInvalidValue, input.file.Label(*part.tensor),
                ": --alphai makes alpha complex, but the tensor holds ", part.tensor->type.name);
  }
  Rewrite rewrite(workspace, input, options);
  BLASD_RETURN_IF_ERROR(rewrite.Begin("scal"));
  Json tensors = Json::array();
  for (const Part& part : input.parts) {
    // `--alphai 0` selects cscal over csscal, and is harmless to real data.
    const bool is_complex = alphai && IsComplex(part.tensor->type.computed_as);
    const auto build = [&](Graph& graph, const Piece& x) {
      graph.Scal(x, is_complex ? Term(complex_alpha) : Term(alpha));
    };
    BLASD_RETURN_IF_ERROR(rewrite.Scale(part, complex_alpha == 0.0, build).status());
    tensors.push_back({{"name", part.tensor->name}});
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
  for (const Part& part : input.parts) {
    const auto build = [](Graph& graph, const Piece& x) {
      graph.Output("left_alone", blasd::Normalize(graph, {x}).left_alone);
    };
    BLASD_ASSIGN_OR_RETURN(const stream::Result result, rewrite.Scale(part, false, build));
    BLASD_ASSIGN_OR_RETURN(const int64_t left_alone, result.outputs.front().First<int64_t>());
    if (left_alone > 0) {
      Note(absl::StrCat(input.file.Label(*part.tensor), ": ", Counted(left_alone, "row"),
                        " left alone, since the norm or its reciprocal is not finite"));
    }
    tensors.push_back({{"name", part.tensor->name}, {"left_alone", left_alone}});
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
  if (input.parts.empty()) {
    return Fail(Error::kInvalidValue, input.file.path, ": it has no floating tensor to clip");
  }
  Rewrite rewrite(workspace, input, options);
  BLASD_RETURN_IF_ERROR(rewrite.Begin("clip", input.ChosenBytes()));
  BLASD_ASSIGN_OR_RETURN(const double norm, FiniteGlobalNorm(workspace, input));
  const double factor = norm > max_norm ? std::abs(max_norm) / norm : 1;
  for (const Part& part : input.parts) {
    if (factor == 1) break;
    const auto build = [factor](Graph& graph, const Piece& x) { graph.Scal(x, factor); };
    BLASD_RETURN_IF_ERROR(rewrite.Scale(part, max_norm == 0, build).status());
  }
  return rewrite.Finish(
      absl::StrCat("nrm2\t", NumberText(norm), "\nfactor\t", NumberText(factor), "\n"),
      {{"nrm2", norm}, {"factor", factor}});
}

}  // namespace blasd::cli
