#include "cli/input.h"

#include <utility>

#include "blasd/error.h"
#include "cli/console.h"
#include "cli/formats/diagnostic.h"

namespace blasd::cli {

absl::StatusOr<Input> Input::Open(const InputOptions& options, SelectionRules rules) {
  if (options.allow_skipped) rules.unreadable = Unreadable::kSkip;
  BLASD_ASSIGN_OR_RETURN(formats::TensorFile file, formats::TensorFile::Open(options.path));
  BLASD_ASSIGN_OR_RETURN(const Selection selection, Select(file, options.patterns, rules));
  std::vector<Part> parts;
  for (const formats::Tensor* tensor : selection.tensors) {
    const absl::StatusOr<Arrangement> arrangement = Arrangement::Of(*tensor, options.layout);
    if (!arrangement.ok()) return formats::Within(file.Label(*tensor), arrangement.status());
    parts.push_back({tensor, *arrangement});
  }
  NoteSkipped(file, selection);
  return Input{std::move(file), std::move(parts), selection.SkippedNames()};
}

absl::Status Review(const Outcome& outcome, const std::string& label, const InputOptions& options) {
  // An empty tensor is a quick return too, but no surprise.
  if (!outcome.quick_returns.empty() && options.layout.is_blas()) {
    Note(absl::StrCat("warning: ", label,
                      ": quick return: n, incx or the batch count is not positive, so nothing was "
                      "read or written"));
  }
  NoteReport(outcome, label, options.check);
  return formats::Within(label, outcome.status);
}

void NoteReport(const Outcome& outcome, const std::string& label, std::optional<CheckMode> check) {
  for (const Finding& finding : outcome.report) {
    // A failed job's status describes its bad finding already, and a bad output is there to see.
    const bool is_news =
        finding.nan + finding.inf > 0 && finding.side != Side::kOutput && outcome.status.ok();
    if (is_news || check == CheckMode::kReport) {
      Note(absl::StrCat(label, ": ", Describe(finding)));
    }
  }
}

}  // namespace blasd::cli
