#include "cli/input.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "blasd/error.h"
#include "cli/console.h"
#include "cli/formats/diagnostic.h"

namespace blasd::cli {
namespace {

bool IsBad(const Finding& finding) { return finding.nan + finding.inf > 0; }

std::string Place(ElementIndex index, std::span<const Part> parts) {
  for (const Part& part : parts) {
    const int64_t vectors = part.arrangement.vectors();
    if (index.item >= vectors) {
      index.item -= vectors;
      continue;
    }
    std::string text = "; first at ";
    if (parts.size() > 1) absl::StrAppend(&text, "tensor '", part.tensor->name, "', ");
    if (vectors > 1)
      absl::StrAppend(&text, "vector ", part.arrangement.NumPyIndex(index.item), ", ");
    return absl::StrCat(text, "position ", index.position, " (counting from 0)");
  }
  return "";
}

std::string InFileTerms(const Finding& finding, std::span<const Part> parts) {
  const std::string counts = absl::StrCat(finding.nan, " NaN, ", finding.inf, " Inf, ",
                                          finding.zero, " zero, ", finding.subnormal, " subnormal");
  if (finding.side == Side::kOutput) return absl::StrCat("result ", finding.operand, ": ", counts);
  return absl::StrCat(finding.side == Side::kBefore ? "as read: " : "after scaling: ", counts,
                      finding.first_nonfinite ? Place(*finding.first_nonfinite, parts) : "");
}

// Drops `field` and an index after it, as in "nodes[3]".
bool ConsumeField(absl::string_view& text, absl::string_view field) {
  if (!absl::ConsumePrefix(&text, field)) return false;
  if (absl::ConsumePrefix(&text, "[")) text.remove_prefix(text.find(']') + 1);
  return true;
}

// Turns the daemon's "nodes[0].x.inc is 0" into "--incx is 0".
absl::Status InFlagTerms(const absl::Status& status) {
  const std::optional<Error> error = ErrorOf(status);
  if (!error) return status;
  absl::string_view cause = absl::StripPrefix(status.message(), absl::StrCat(Name(*error), ": "));
  if (!ConsumeField(cause, "nodes")) return status;
  const bool of_vectors = ConsumeField(cause, ".x");
  return Fail(*error, of_vectors && absl::StartsWith(cause, " ") ? "the data" : "",
              absl::StrReplaceAll(absl::StripPrefix(cause, ": "),
                                  {{".n is", "-n is"},
                                   {".inc is", "--incx is"},
                                   {".offset is", "--offset is"},
                                   {".stride is", "--stride is"},
                                   {".count is", "--batch-count is"},
                                   {".operands[0], alpha, is", "--alphai makes alpha"},
                                   {" inc ", " incx "},
                                   {" x holds", " the tensor holds"},
                                   {"buffer's", "tensor's"},
                                   {"items", "vectors"}}));
}

}  // namespace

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

absl::Status Review(const Outcome& outcome, const std::string& label, std::span<const Part> parts,
                    const InputOptions& options) {
  // An empty tensor is a quick return too, but no surprise.
  if (!outcome.quick_returns.empty() && options.layout.is_blas()) {
    Note(absl::StrCat("warning: ", label,
                      ": quick return: n, incx or the batch count is not positive, so nothing was "
                      "read or written"));
  }
  for (const Finding& finding : FindingsToNote(outcome, options.check)) {
    Note(absl::StrCat(label, ": ", InFileTerms(finding, parts)));
  }
  const auto bad = std::ranges::find_if(outcome.report, IsBad);
  if (ErrorOf(outcome.status) == Error::kCheckNumericsFail && bad != outcome.report.end()) {
    return Fail(Error::kCheckNumericsFail, label, ": ", InFileTerms(*bad, parts));
  }
  return formats::Within(label, InFlagTerms(outcome.status));
}

std::vector<Finding> FindingsToNote(const Outcome& outcome, std::optional<CheckMode> check) {
  std::vector<Finding> findings;
  for (const Finding& finding : outcome.report) {
    // A failed job's status describes its bad finding already, and each command its bad outputs.
    const bool is_news = IsBad(finding) && finding.side != Side::kOutput && outcome.status.ok();
    if (is_news || check == CheckMode::kReport) findings.push_back(finding);
  }
  return findings;
}

bool BeganFinite(const Outcome& outcome) {
  const auto bad = std::ranges::find_if(outcome.report, IsBad);
  return bad == outcome.report.end() ? !outcome.report.empty() : bad->side != Side::kBefore;
}

}  // namespace blasd::cli
