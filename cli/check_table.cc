#include "cli/check_table.h"

#include <algorithm>
#include <cmath>
#include <iostream>

#include "blasd/text.h"
#include "cli/console.h"
#include "cli/formats/diagnostic.h"
#include "cli/table.h"

namespace blasd::cli {
namespace {

using inspect::CheckReport;

std::string Alarm(const CheckReport::Row& row) {
  const inspect::Figures& figures = *row.figures;
  if (!figures.first_nonfinite) return std::isfinite(figures.nrm2) ? "" : "the norm overflowed";
  const auto first = [&](const char* what, int64_t element) {
    return absl::StrCat("first ", what, row.is_quantised() ? " in the block at " : " at ",
                        IndexText(row.tensor->shape, element));
  };
  std::vector<std::string> firsts;
  if (figures.first_nan) firsts.push_back(first("NaN", *figures.first_nan));
  if (figures.first_nan != figures.first_nonfinite)
    firsts.push_back(first("Inf", *figures.first_nonfinite));
  const std::string& path = row.file->PathOf(*row.tensor);
  if (path != row.file->path) firsts.push_back("in " + Printable(path.substr(path.rfind('/') + 1)));
  return absl::StrJoin(firsts, "; ");
}

// The length of the folder that all the files are in, which the table leaves out.
size_t CommonFolderLength(const CheckReport& report) {
  const std::string& first = report.selections.front().first->path;
  size_t length = first.size();
  for (const auto& [file, selection] : report.selections) {
    length = std::min<size_t>(length, std::ranges::mismatch(first, file->path).in1 - first.begin());
  }
  return first.substr(0, length).rfind('/') + 1;
}

void PrintRows(const CheckReport& report) {
  const bool names_files = report.selections.size() > 1;
  const size_t folder_length = names_files ? CommonFolderLength(report) : 0;
  std::vector<TableRow> rows = {
      {{"tensor", "type", "shape", "nrm2", "amax", "NaN", "Inf", "zero", "subnormal"}}};
  if (names_files) rows[0].cells.insert(rows[0].cells.begin() + 1, "file");
  for (const CheckReport::Row& row : report.rows) {
    const formats::Tensor& tensor = *row.tensor;
    const inspect::Figures& figures = *row.figures;
    rows.push_back(
        {.cells = {tensor.name, tensor.type.name, formats::ToText(tensor.shape),
                   row.is_quantised() ? "(scales)" : Rounded(figures.nrm2), Rounded(figures.amax),
                   WithCommas(figures.nan), WithCommas(figures.inf), WithCommas(figures.zero),
                   WithCommas(figures.subnormal)},
         .alarm = Alarm(row)});
    std::vector<std::string>& cells = rows.back().cells;
    if (names_files) cells.insert(cells.begin() + 1, row.file->path.substr(folder_length));
  }
  PrintTable(std::move(rows), /*text_columns=*/names_files ? 4 : 3);
}

// What could hold a NaN, and was not looked at.
std::vector<std::string> Unchecked(const CheckReport& report) {
  using Kind = formats::ElementType::Kind;
  std::vector<std::string> tensors;
  int64_t objects = 0;
  for (const auto& [file, selection] : report.selections) {
    objects += std::ranges::count_if(selection.objects, &formats::Object::may_hold_floats);
    for (const formats::Tensor* tensor : selection.skipped) {
      if (tensor->type.kind == Kind::kUnreadable) tensors.push_back(tensor->name);
    }
  }
  std::vector<std::string> paths;
  for (const formats::Failure& failure : report.failures) paths.push_back(failure.path);

  std::vector<std::string> parts;
  if (!paths.empty()) parts.push_back(formats::FirstFew(paths) + " (unreadable)");
  if (!tensors.empty()) parts.push_back(formats::FirstFew(tensors) + " (skipped)");
  if (objects > 0) parts.push_back(Counted(objects, "other object") + " (skipped)");
  if (!report.left_out.names.empty())
    parts.push_back(formats::FirstFew(report.left_out.names) + " (left out)");
  return parts;
}

void PrintSummary(const CheckReport& report) {
  int64_t elements = 0;
  int64_t quantised = 0;
  std::vector<std::string> bad;
  for (const CheckReport::Row& row : report.rows) {
    elements += row.tensor->length();
    quantised += row.is_quantised() ? 1 : 0;
    if (row.figures->first_nonfinite) bad.push_back(Printable(row.tensor->name));
  }
  const std::string tensors = Counted(std::ssize(report.rows), "tensor");
  std::cout << '\n' << tensors;
  if (const size_t skipped = report.SkippedNames().size(); skipped > 0)
    std::cout << " (and " << skipped << " skipped)";
  if (report.selections.size() > 1) std::cout << " in " << report.selections.size() << " files";
  std::cout << ", " << WithCommas(elements) << (elements == 1 ? " element" : " elements");
  if (quantised == 0 || quantised < std::ssize(report.rows)) {
    std::cout << ", global nrm2 " << Rounded(report.nrm2)
              << (quantised > 0 ? " without the quantised" : "");
  }
  std::cout << '\n';

  const std::vector<std::string> unchecked = Unchecked(report);
  if (!bad.empty()) {
    std::cout << Alarming(FaultsOf(report) + ": " + formats::FirstFew(bad));
  } else if (!unchecked.empty()) {
    std::cout << (report.rows.empty() ? "No tensor was checked"
                                      : "Finite: the " + tensors + " above");
  } else {
    std::cout << "No NaN or Inf";
  }
  if (quantised > 0)
    std::cout << "; of " << Counted(quantised, "quantised tensor")
              << ", only the scales were checked";
  std::cout << '\n';
  if (!unchecked.empty())
    std::cout << "Not checked: " << Printable(absl::StrJoin(unchecked, "; ")) << '\n';
}

}  // namespace

void PrintCheckTable(const CheckReport& report) {
  PrintRows(report);
  PrintSummary(report);
}

std::string FaultsOf(const CheckReport& report) {
  int64_t nan = 0;
  int64_t inf = 0;
  int64_t bad = 0;
  for (const CheckReport::Row& row : report.rows) {
    nan += row.figures->nan;
    inf += row.figures->inf;
    bad += row.figures->first_nonfinite ? 1 : 0;
  }
  if (bad == 0) return "";
  return absl::StrCat(WithCommas(nan), " NaN and ", WithCommas(inf), " Inf in ",
                      Counted(bad, "tensor"));
}

}  // namespace blasd::cli
