#include "cli/input.h"

#include <algorithm>
#include <utility>

#include "blasd/error.h"
#include "cli/console.h"
#include "cli/formats/diagnostic.h"

namespace blasd::cli {
namespace {

// ": -n 3 --incx 2", or nothing.
std::string AsFlags(const Layout& layout) {
  std::vector<std::string> flags;
  for (const auto& [flag, value] :
       {std::pair("--axis", layout.axis), std::pair("-n", layout.n),
        std::pair("--incx", layout.incx), std::pair("--offset", layout.offset),
        std::pair("--stride", layout.stride), std::pair("--batch-count", layout.batch_count)}) {
    if (value) flags.push_back(absl::StrCat(flag, " ", *value));
  }
  return flags.empty() ? "" : absl::StrCat(": ", absl::StrJoin(flags, " "));
}

std::string InFileTerms(const Finding& finding, const ChosenTensor& chosen) {
  const std::string counts = absl::StrCat(finding.nan, " NaN, ", finding.inf, " Inf, ",
                                          finding.zero, " zero, ", finding.subnormal, " subnormal");
  if (finding.side == Side::kOutput) return absl::StrCat("result ", finding.operand, ": ", counts);
  std::string text = (finding.side == Side::kBefore ? "as read: " : "after scaling: ") + counts;
  if (const std::optional<ElementIndex>& first = finding.first_nonfinite) {
    text += "; first at ";
    if (chosen.arrangement.vectors() > 1) absl::StrAppend(&text, "vector ", first->item, ", ");
    absl::StrAppend(&text, "position ", first->position, " (counting from 0)");
  }
  return text;
}

}  // namespace

absl::StatusOr<ChosenTensor> ChosenTensor::Of(const formats::TensorFile& file,
                                              const formats::Tensor& tensor, const Layout& layout,
                                              Use use) {
  const absl::StatusOr<Arrangement> arrangement = Arrangement::Of(tensor, layout, use);
  if (!arrangement.ok())
    return WithContext(file.Label(tensor) + AsFlags(layout), arrangement.status());
  return ChosenTensor{&tensor, *arrangement, use};
}

OpenTensor::OpenTensor(const ChosenTensor& chosen)
    : array(stream::Array::Of(*chosen.tensor, chosen.use.large_integers())),
      x(operands.Add(array, chosen.arrangement.piece, chosen.arrangement.inner)) {}

absl::StatusOr<Input> Input::Open(Workspace& workspace, const InputOptions& options, Use use,
                                  Unreadable unreadable) {
  if (options.allow_skipped) unreadable = Unreadable::kSkip;
  BLASD_ASSIGN_OR_RETURN(formats::TensorFile file, workspace.Open(options.path));
  BLASD_ASSIGN_OR_RETURN(const Selection selection,
                         Select(file, options.patterns, {use.writes, unreadable}));
  std::vector<ChosenTensor> tensors;
  for (const formats::Tensor* tensor : selection.tensors) {
    BLASD_ASSIGN_OR_RETURN(tensors.emplace_back(),
                           ChosenTensor::Of(file, *tensor, options.layout, use));
  }
  NoteSkipped(file, selection);
  return Input{options, std::move(file), std::move(tensors), selection.SkippedNames()};
}

int64_t Input::ChosenBytes() const {
  int64_t bytes = 0;
  for (const ChosenTensor& chosen : tensors) bytes += chosen.tensor->bytes;
  return bytes;
}

absl::Status Input::Review(const ChosenTensor& chosen, const stream::Result& result) const {
  const std::string label = file.Label(*chosen.tensor);
  if (options.layout.is_blas() && !result.quick_returns.empty()) NoteQuickReturn(label);
  for (const Finding& finding : FindingsToNote(result, options.check)) {
    Note(absl::StrCat(label, ": ", InFileTerms(finding, chosen)));
  }
  if (!result.failed_check) return absl::OkStatus();
  return Fail(Error::kCheckNumericsFail, label, ": ", InFileTerms(*result.failed_check, chosen));
}

void NoteQuickReturn(const std::string& label) {
  Note(absl::StrCat("warning: ", label,
                    ": quick return: n, incx or the batch count is not positive, so those vectors "
                    "were neither read nor written"));
}

std::vector<Finding> FindingsToNote(const stream::Result& result, std::optional<CheckMode> check) {
  std::vector<Finding> findings;
  for (const Finding& finding : result.report) {
    // A failed check is described as the error, and each command describes its bad outputs.
    const bool is_news =
        stream::IsBad(finding) && finding.side != Side::kOutput && !result.failed_check;
    if (is_news || check == CheckMode::kReport) findings.push_back(finding);
  }
  return findings;
}

bool BeganFinite(const stream::Result& result) {
  const auto bad = std::ranges::find_if(result.report, stream::IsBad);
  return bad == result.report.end() ? !result.report.empty() : bad->side != Side::kBefore;
}

}  // namespace blasd::cli
