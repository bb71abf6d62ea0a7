#include "cli/check.h"

#include <algorithm>
#include <cmath>
#include <iostream>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/attempts.h"
#include "cli/console.h"
#include "cli/formats/diagnostic.h"
#include "cli/formats/small_floats.h"
#include "cli/global_norm.h"
#include "cli/inspect/check_report.h"
#include "cli/inspect/check_table.h"

namespace blasd::cli {
namespace {

using inspect::CheckReport;
using inspect::Figures;

// The lowest element among those at `positions`, which has one for each vector of `x`, or -1.
absl::StatusOr<std::optional<int64_t>> LowestElement(const Piece& x,
                                                     const stream::Array& positions) {
  std::optional<int64_t> lowest;
  BLASD_RETURN_IF_ERROR(formats::ForEachBlock<double>(
      *positions.store, [&](int64_t item, std::span<const double> block) {
        for (const double position : block) {
          const int64_t start = x.offset + item * (x.stride ? *x.stride : x.n * x.inc);
          const int64_t element = start + static_cast<int64_t>(position) * x.inc;
          if (position >= 0) lowest = std::min(lowest.value_or(element), element);
          ++item;
        }
        return absl::OkStatus();
      }));
  return lowest;
}

// Reads the data again, for what the report of a bad tensor cannot tell.
absl::Status FindFirsts(Workspace& workspace, const OpenTensor& open, Figures& figures) {
  Graph graph;
  const Census census = graph.Check(open.x);
  graph.Output("nonfinite", census.first_nonfinite + 0.0, DType::kF64);
  // iamax gives the first NaN, if there is one.
  graph.Output("nan", graph.Where(census.nan, graph.Iamax(open.x), 0.0) - 1.0, DType::kF64);
  BLASD_ASSIGN_OR_RETURN(const stream::Result result,
                         workspace.Run(graph.spec(), open.operands, CheckMode::kOff, 0));
  BLASD_ASSIGN_OR_RETURN(figures.first_nonfinite, LowestElement(open.x, result.outputs[0]));
  BLASD_ASSIGN_OR_RETURN(figures.first_nan, LowestElement(open.x, result.outputs[1]));
  return absl::OkStatus();
}

// The engine would count those of bf16, which FP8 is widened to.
absl::StatusOr<int64_t> CountSmallSubnormals(Workspace& workspace, const ChosenTensor& chosen) {
  const OpenTensor open(chosen);
  open.array->store = formats::MarkSubnormal(chosen.tensor->open(), chosen.tensor->type);
  Graph graph;
  const Value counts = graph.Asum(open.x);
  graph.Output("count", open.x.count == 1 ? counts : graph.Merge(counts), DType::kF64);
  BLASD_ASSIGN_OR_RETURN(const stream::Result result,
                         workspace.Run(graph.spec(), open.operands, CheckMode::kOff, 0));
  BLASD_ASSIGN_OR_RETURN(const double count, result.outputs[0].First<double>());
  return static_cast<int64_t>(count);
}

// For what a Measurer does not take: a BLAS batch within a tensor, or a named buffer, which stays
// in its daemon.
absl::StatusOr<Figures> MeasureAsGraph(Workspace& workspace, CheckReport::Row& row,
                                       const Layout& layout) {
  if (row.is_quantised()) {
    return Fail(Error::kInvalidValue, row.file->Label(*row.tensor),
                ": it is quantised, so it has no BLAS batch");
  }
  BLASD_ASSIGN_OR_RETURN(const ChosenTensor chosen,
                         ChosenTensor::Of(*row.file, *row.tensor, layout, {}));
  const OpenTensor open(chosen);  // This command has no --axis, so `x` is a plain piece.
  const bool is_one_vector = chosen.arrangement.vectors() == 1;
  Graph graph;
  const Value norm = NormOfAll(graph, open.x);
  const Value peaks = graph.Amax(open.x);
  // In f64, so that a norm is finite whenever 32-bit elements are.
  graph.Output("nrm2", norm, DType::kF64);
  graph.Output("amax", is_one_vector ? peaks : graph.Merge(peaks), DType::kF64);
  graph.OutputPartial("partial", norm);
  BLASD_ASSIGN_OR_RETURN(
      const stream::Result result,
      workspace.Run(graph.spec(), open.operands, CheckMode::kReport, chosen.tensor->bytes));
  if (layout.is_blas() && !result.quick_returns.empty()) {
    NoteQuickReturn(row.file->Label(*row.tensor));
  }

  Figures figures;
  BLASD_ASSIGN_OR_RETURN(figures.nrm2, result.outputs[0].First<double>());
  BLASD_ASSIGN_OR_RETURN(figures.amax, result.outputs[1].First<double>());
  const stream::Array& partial = result.outputs[2];
  BLASD_RETURN_IF_ERROR(
      partial.store->Read(0, std::span(figures.partial).first(SizeOf(partial.type))));
  const Finding& counts = result.report.front();
  const Piece& x = open.x;
  const bool is_one_run = x.inc == 1 && (x.count == 1 || x.stride.value_or(x.n) == x.n);
  row.is_partly_checked =
      row.tensor->length() > 0 &&
      (counts.side != Side::kBefore || !is_one_run || x.n * x.count != row.tensor->length());
  if (counts.side != Side::kBefore) return figures;  // It has no elements.
  figures.nan = counts.nan;
  figures.inf = counts.inf;
  figures.zero = counts.zero;
  figures.subnormal = counts.subnormal;
  if (row.tensor->type.kind == formats::ElementType::Kind::kSmallFloat) {
    BLASD_ASSIGN_OR_RETURN(figures.subnormal, CountSmallSubnormals(workspace, chosen));
  }
  if (!stream::IsBad(counts)) return figures;
  if (is_one_vector && (counts.nan == 0 || counts.inf == 0)) {
    figures.first_nonfinite = open.x.offset + counts.first_nonfinite->position * open.x.inc;
    if (counts.nan > 0) figures.first_nan = figures.first_nonfinite;
  } else {
    BLASD_RETURN_IF_ERROR(FindFirsts(workspace, open, figures));
  }
  return figures;
}

absl::Status MeasureAll(Workspace& workspace, CheckReport& report, const Layout& layout) {
  int64_t bytes = 0;
  for (const CheckReport::Row& row : report.rows) bytes += row.tensor->bytes;
  BLASD_RETURN_IF_ERROR(workspace.Begin("check", bytes));
  for (CheckReport::Row& row : report.rows) {
    if (!layout.is_blas() && !row.file->path.starts_with('@')) continue;
    BLASD_ASSIGN_OR_RETURN(row.figures, MeasureAsGraph(workspace, row, layout));
    bytes -= row.tensor->bytes;
  }
  BLASD_ASSIGN_OR_RETURN(const auto measurer,
                         inspect::Measurer::Open(workspace.client(), workspace.is_reproducible(),
                                                 workspace.tile_bytes()));
  return report.Measure(measurer, workspace.Track(bytes));
}

// Notes all the failures but the last, which it gives.
absl::Status TellFailures(const CheckReport& report) {
  for (const formats::Failure& failure : report.failures) {
    if (&failure == &report.failures.back()) return failure.status;
    NoteError(failure.status);
  }
  return absl::OkStatus();
}

absl::Status TryCheck(Workspace& workspace, const CheckOptions& options) {
  formats::FileSet set;
  for (const std::string& path : options.paths) {
    if (!path.starts_with('@')) {
      set.Add(path);
    } else if (absl::StatusOr<formats::TensorFile> named = workspace.Open(path); named.ok()) {
      set.files.push_back(*std::move(named));
    } else {
      set.failures.push_back({path, named.status()});
    }
  }
  for (const std::string& note : set.left_out().notes) Note(note);
  const InputOptions& input = options.input;
  BLASD_ASSIGN_OR_RETURN(CheckReport report,
                         CheckReport::Choose(set, input.patterns, input.allow_skipped));
  for (const auto& [file, selection] : report.selections) NoteSkipped(*file, selection);
  if (!report.has_only_failures())
    BLASD_RETURN_IF_ERROR(MeasureAll(workspace, report, input.layout));
  if (report.has_only_failures()) return TellFailures(report);
  BLASD_RETURN_IF_ERROR(workspace.Finish([&] {
    options.json ? report.WriteJson(std::cout) : WriteCheckTable(std::cout, report);
    return absl::OkStatus();
  }));

  BLASD_RETURN_IF_ERROR(TellFailures(report));
  const std::string paths = formats::FirstFew(options.paths);
  if (const std::string faults = FaultsOf(report); !faults.empty()) {
    return Fail(Error::kCheckNumericsFail, faults);
  }
  if (!input.allow_skipped) BLASD_RETURN_IF_ERROR(WithContext(paths, report.ExpectSomeChecked()));
  if (!std::isfinite(report.nrm2)) {
    Note(absl::StrCat("warning: ", paths,
                      ": every element is finite, but the global norm overflowed f64"));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Check(const CheckOptions& options) {
  return RunAttempts(options.session,
                     [&](Workspace& workspace) { return TryCheck(workspace, options); });
}

}  // namespace blasd::cli
