#include "cli/rewrite.h"

#include <cmath>
#include <complex>
#include <iostream>
#include <span>
#include <utility>
#include <vector>

#include "cli/console.h"
#include "cli/formats/tensor_writer.h"
#include "cli/interrupt.h"
#include "cli/results.h"

namespace blasd::cli {
namespace {

// What a scaling did, by the reports from before and after it. Scaling never makes an element
// finite or non-zero, so the differences of the counts are exact.
struct Damage {
  int64_t made_nonfinite = 0;
  int64_t made_zero = 0;
};

Damage DamageOf(const Outcome& outcome) {
  Damage damage;
  bool wrote = false;
  for (const Finding& finding : outcome.report) {
    if (finding.side == Side::kOutput) continue;
    wrote |= finding.side == Side::kAfter;
    const int sign = finding.side == Side::kAfter ? 1 : -1;
    damage.made_nonfinite += sign * (finding.nan + finding.inf);
    damage.made_zero += sign * finding.zero;
  }
  return wrote ? damage : Damage{};
}

// A copy of FILE on its way to OUT, in which the chosen tensors are replaced.
class Rewrite {
 public:
  static absl::StatusOr<Rewrite> Start(const RewriteOptions& options, Input input) {
    DiscardOutputsOnInterrupt();
    BLASD_ASSIGN_OR_RETURN(formats::TensorWriter writer,
                           formats::TensorWriter::Create(options.output, input.file.contents()));
    BLASD_ASSIGN_OR_RETURN(Session session, Session::Open(options.session));
    return Rewrite(options, std::move(input), std::move(writer), std::move(session));
  }

  const std::vector<Part>& parts() const { return input_.parts; }
  std::string Label(const Part& part) const { return input_.file.Label(*part.tensor); }

  absl::StatusOr<Buffer> Upload(const Part& part) const {
    return session_.Upload(input_.file, *part.tensor);
  }

  // Runs a graph with one scaling in it. With `by_zero`, the zeros that it makes are no underflow.
  absl::StatusOr<Outcome> Run(const Graph& graph, const std::string& label,
                              std::span<const Part> scaled, bool by_zero) {
    Outcome outcome = session_.client().Run(graph.spec(), {.check = options_->input.check});
    BLASD_RETURN_IF_ERROR(Review(outcome, label, scaled, options_->input));
    const Damage damage = DamageOf(outcome);
    if (damage.made_nonfinite > 0 && !options_->input.check) {
      return Fail(Error::kCheckNumericsFail, label, ": ",
                  Counted(damage.made_nonfinite, "finite element"),
                  " would become NaN or Inf; --check report saves the result anyway");
    }
    if (damage.made_zero > 0 && !by_zero) {
      Note(absl::StrCat(label, ": ", Counted(damage.made_zero, "element"), " underflowed to zero"));
    }
    return outcome;
  }

  // Parts must come in order.
  absl::Status Save(const Part& part, const Buffer& buffer) {
    BLASD_RETURN_IF_ERROR(CopyUpTo(part.tensor - input_.file.tensors().data()));
    ++written_;
    return buffer.Read(0, buffer.length(), writer_.Add(*part.tensor));
  }

  // Prints `text`, or `json` if that was asked for. OUT appears last, once nothing else can fail.
  absl::Status Finish(const std::string& text, Json json) {
    BLASD_RETURN_IF_ERROR(CopyUpTo(input_.file.tensors().size()));
    BLASD_RETURN_IF_ERROR(writer_.Sync());
    if (options_->json) {
      json["skipped"] = input_.skipped;
      PrintJson(json);
    } else {
      std::cout << text;
    }
    BLASD_RETURN_IF_ERROR(FlushResults());
    return writer_.Commit();
  }

 private:
  Rewrite(const RewriteOptions& options, Input input, formats::TensorWriter writer, Session session)
      : options_(&options),
        input_(std::move(input)),
        writer_(std::move(writer)),
        session_(std::move(session)) {}

  absl::Status CopyUpTo(size_t end) {
    for (; written_ < end; ++written_) {
      const formats::Tensor& tensor = input_.file.tensors()[written_];
      BLASD_RETURN_IF_ERROR(writer_.Add(tensor, input_.file.Elements(tensor)));
    }
    return absl::OkStatus();
  }

  const RewriteOptions* options_;
  Input input_;
  formats::TensorWriter writer_;
  Session session_;
  size_t written_ = 0;  // Tensors.
};

}  // namespace

absl::Status Scal(const RewriteOptions& options, double alpha, std::optional<double> alphai) {
  BLASD_ASSIGN_OR_RETURN(Input input, Input::Open(options.input, {.writes = true}));
  BLASD_ASSIGN_OR_RETURN(Rewrite rewrite, Rewrite::Start(options, std::move(input)));
  const std::complex<double> complex_alpha(alpha, alphai.value_or(0));
  Json tensors = Json::array();
  for (const Part& part : rewrite.parts()) {
    BLASD_ASSIGN_OR_RETURN(const Buffer buffer, rewrite.Upload(part));
    // `--alphai 0` selects cscal over csscal, and is harmless to real data.
    const bool is_complex = alphai && (*alphai != 0 || IsComplex(buffer.type()));
    Graph graph;
    graph.Scal(part.arrangement.In(buffer.id()), is_complex ? Term(complex_alpha) : Term(alpha));
    BLASD_RETURN_IF_ERROR(
        rewrite.Run(graph, rewrite.Label(part), {&part, 1}, complex_alpha == 0.0).status());
    BLASD_RETURN_IF_ERROR(rewrite.Save(part, buffer));
    tensors.push_back({{"name", part.tensor->name}});
  }
  return rewrite.Finish("", {{"tensors", tensors}});
}

absl::Status Normalize(const RewriteOptions& options, bool all) {
  InputOptions rows = options.input;
  if (!rows.layout.axis && !rows.layout.is_blas()) rows.layout.axis = -1;
  BLASD_ASSIGN_OR_RETURN(Input input, Input::Open(rows, {.writes = true}));
  if (input.file.tensors().size() > 1 && options.input.patterns.empty() && !all) {
    return Fail(Error::kInvalidValue, input.file.path(), ": it holds ", input.file.tensors().size(),
                " tensors; choose with --tensor NAME, or give --all");
  }
  BLASD_ASSIGN_OR_RETURN(Rewrite rewrite, Rewrite::Start(options, std::move(input)));
  Json tensors = Json::array();
  for (const Part& part : rewrite.parts()) {
    BLASD_ASSIGN_OR_RETURN(const Buffer buffer, rewrite.Upload(part));
    Graph graph;
    const Normalized normalized = blasd::Normalize(graph, part.arrangement.In(buffer.id()));
    graph.Output("left_alone", normalized.left_alone);
    BLASD_ASSIGN_OR_RETURN(const Outcome outcome,
                           rewrite.Run(graph, rewrite.Label(part), {&part, 1}, false));
    BLASD_ASSIGN_OR_RETURN(const std::vector<int64_t> count, outcome.Integers("left_alone"));
    const int64_t left_alone = count.front();
    if (left_alone > 0) {
      Note(absl::StrCat(rewrite.Label(part), ": ", Counted(left_alone, "row"),
                        " left alone, since the norm or its reciprocal is not finite"));
    }
    BLASD_RETURN_IF_ERROR(rewrite.Save(part, buffer));
    tensors.push_back({{"name", part.tensor->name}, {"left_alone", left_alone}});
  }
  return rewrite.Finish("", {{"tensors", tensors}});
}

absl::Status Clip(const RewriteOptions& options, double max_norm) {
  BLASD_ASSIGN_OR_RETURN(
      Input input, Input::Open(options.input, {.writes = true, .unreadable = Unreadable::kRefuse}));
  BLASD_ASSIGN_OR_RETURN(Rewrite rewrite, Rewrite::Start(options, std::move(input)));
  // The factor depends on every tensor, so all of them are resident at once.
  std::vector<Buffer> buffers;
  Batch x;
  for (const Part& part : rewrite.parts()) {
    BLASD_ASSIGN_OR_RETURN(Buffer buffer, rewrite.Upload(part));
    const Batch pieces = part.arrangement.In(buffer.id());
    x.insert(x.end(), pieces.begin(), pieces.end());
    buffers.push_back(std::move(buffer));
  }
  const std::string& path = options.input.path;
  if (x.empty()) return Fail(Error::kInvalidValue, path, ": it has no floating tensor to clip");

  Graph graph;
  BLASD_ASSIGN_OR_RETURN(const Clipped clipped, blasd::Clip(graph, x, max_norm));
  graph.Output("nrm2", clipped.global_norm, DType::kF64);
  graph.Output("factor", clipped.factor, DType::kF64);
  BLASD_ASSIGN_OR_RETURN(const Outcome outcome,
                         rewrite.Run(graph, path, rewrite.parts(), max_norm == 0));
  BLASD_ASSIGN_OR_RETURN(const std::vector<double> nrm2, outcome.Reals("nrm2"));
  BLASD_ASSIGN_OR_RETURN(const std::vector<double> factor, outcome.Reals("factor"));
  if (!std::isfinite(nrm2.front())) {
    if (BeganFinite(outcome)) {
      return Fail(Error::kCheckNumericsFail, path,
                  ": every element is finite, but the global norm overflowed f64");
    }
    return Fail(Error::kCheckNumericsFail, path, ": the global norm is ", NumberText(nrm2.front()),
                "; `blasd check` shows why");
  }
  for (size_t i = 0; i < buffers.size(); ++i) {
    BLASD_RETURN_IF_ERROR(rewrite.Save(rewrite.parts()[i], buffers[i]));
  }
  return rewrite.Finish(absl::StrCat("nrm2\t", NumberText(nrm2.front()), "\nfactor\t",
                                     NumberText(factor.front()), "\n"),
                        {{"nrm2", nrm2.front()}, {"factor", factor.front()}});
}

}  // namespace blasd::cli
