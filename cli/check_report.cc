#include "cli/check_report.h"

#include <algorithm>
#include <cmath>
#include <iostream>

#include "absl/strings/str_format.h"
#include "blasd/text.h"
#include "cli/console.h"
#include "cli/results.h"
#include "cli/table.h"

namespace blasd::cli {
namespace {

constexpr size_t kMaxNamesInSummary = 5;

std::string Rounded(double number) {
  return std::isfinite(number) ? absl::StrFormat("%.6g", number) : NumberText(number);
}

// As NumPy would index it, and as it counts in a flat array.
std::string IndexText(const formats::Shape& shape, int64_t element) {
  formats::Shape index(shape.size());
  int64_t rest = element;
  for (size_t axis = shape.size(); axis-- > 0; rest /= shape[axis])
    index[axis] = rest % shape[axis];
  return absl::StrCat(shape.size() > 1 ? formats::ToText(index) + ", " : "", "element ", element);
}

std::string Alarm(const Figures& figures) {
  if (!figures.first_nonfinite) return std::isfinite(figures.nrm2) ? "" : "the norm overflowed";
  const formats::Shape& shape = figures.tensor->shape;
  std::vector<std::string> firsts;
  if (figures.first_nan) firsts.push_back("first NaN at " + IndexText(shape, *figures.first_nan));
  if (figures.first_nan != figures.first_nonfinite) {
    firsts.push_back("first Inf at " + IndexText(shape, *figures.first_nonfinite));
  }
  return absl::StrJoin(firsts, "; ");
}

TableRow RowOf(const Figures& figures) {
  const formats::Tensor& tensor = *figures.tensor;
  return {
      .cells = {tensor.name, tensor.type.name, formats::ToText(tensor.shape), Rounded(figures.nrm2),
                Rounded(figures.amax), WithCommas(figures.nan), WithCommas(figures.inf),
                WithCommas(figures.zero), WithCommas(figures.subnormal)},
      .alarm = Alarm(figures)};
}

}  // namespace

void CheckReport::PrintAsJson() const {
  Json list = Json::array();
  for (const Figures& figures : tensors) {
    const std::optional<int64_t>& first = figures.first_nonfinite;
    list.push_back({{"name", figures.tensor->name},
                    {"type", figures.tensor->type.name},
                    {"shape", figures.tensor->shape},
                    {"nrm2", JsonNumber(figures.nrm2)},
                    {"amax", JsonNumber(figures.amax)},
                    {"nan", figures.nan},
                    {"inf", figures.inf},
                    {"zero", figures.zero},
                    {"subnormal", figures.subnormal},
                    {"first_nonfinite", first ? Json(*first) : Json()}});
  }
  PrintJson({{"nrm2", JsonNumber(nrm2)}, {"tensors", std::move(list)}, {"skipped", skipped}});
}

void CheckReport::PrintAsTable() const {
  std::vector<TableRow> rows = {
      {{"tensor", "type", "shape", "nrm2", "amax", "NaN", "Inf", "zero", "subnormal"}}};
  int64_t elements = 0;
  std::vector<std::string> bad;
  for (const Figures& figures : tensors) {
    rows.push_back(RowOf(figures));
    elements += figures.tensor->length();
    if (figures.first_nonfinite) bad.push_back(Printable(figures.tensor->name));
  }
  PrintTable(rows, /*text_columns=*/3);

  std::cout << '\n' << Counted(std::ssize(tensors), "tensor");
  if (!skipped.empty()) std::cout << " (and " << skipped.size() << " skipped)";
  std::cout << ", " << WithCommas(elements) << (elements == 1 ? " element" : " elements")
            << ", global nrm2 " << Rounded(nrm2) << '\n';
  if (bad.size() > kMaxNamesInSummary) {
    bad[kMaxNamesInSummary] = "...";
    bad.resize(kMaxNamesInSummary + 1);
  }
  std::cout << (bad.empty() ? "No NaN or Inf"
                            : Alarming(Faults() + ": " + absl::StrJoin(bad, ", ")))
            << '\n';
}

std::string CheckReport::Faults() const {
  int64_t nan = 0;
  int64_t inf = 0;
  int64_t bad = 0;
  for (const Figures& figures : tensors) {
    nan += figures.nan;
    inf += figures.inf;
    bad += figures.first_nonfinite ? 1 : 0;
  }
  if (bad == 0) return "";
  return absl::StrCat(WithCommas(nan), " NaN and ", WithCommas(inf), " Inf in ",
                      Counted(bad, "tensor"));
}

}  // namespace blasd::cli
