#include "cli/check.h"

#include <algorithm>
#include <cmath>
#include <iostream>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "blasd/text.h"
#include "cli/console.h"
#include "cli/results.h"

namespace blasd::cli {
namespace {

// The figures are the report, so the daemon's own would only repeat them, or end the job early.
constexpr JobOptions kUnchecked = {.check = CheckMode::kOff};

struct Figures {
  const formats::Tensor* tensor = nullptr;
  double nrm2 = 0;
  double amax = 0;
  int64_t nan = 0;
  int64_t inf = 0;
  int64_t zero = 0;
  int64_t subnormal = 0;
  std::optional<int64_t> first_nonfinite;  // Among the tensor's elements, in C order.
};

absl::StatusOr<double> OneReal(const Outcome& outcome, const char* name) {
  BLASD_ASSIGN_OR_RETURN(const std::vector<double> numbers, outcome.Reals(name));
  return numbers.front();
}

absl::StatusOr<int64_t> Total(const Outcome& outcome, const char* name) {
  BLASD_ASSIGN_OR_RETURN(const std::vector<int64_t> counts, outcome.Integers(name));
  return std::accumulate(counts.begin(), counts.end(), int64_t{0});
}

std::optional<int64_t> FirstElement(const Piece& piece, const std::vector<int64_t>& positions) {
  std::optional<int64_t> first;
  for (int64_t item = 0; item < std::ssize(positions); ++item) {
    if (positions[item] < 0) continue;
    const int64_t start = piece.stride ? item * *piece.stride : item * piece.n * piece.inc;
    const int64_t element = piece.offset + start + positions[item] * piece.inc;
    first = std::min(first.value_or(element), element);
  }
  return first;
}

absl::StatusOr<Figures> Measure(const Session& session, const Input& input, const Part& part,
                                const InputOptions& options) {
  BLASD_ASSIGN_OR_RETURN(const Buffer buffer, session.Upload(input.file, *part.tensor));
  const Piece x = part.arrangement.In(buffer.id()).front();  // This command has no --axis.
  Graph graph;
  // In f64, so that a norm is finite whenever 32-bit elements are.
  graph.Output("nrm2", graph.Nrm2(graph.Nrm2(x)), DType::kF64);
  graph.Output("amax", graph.Amax(graph.Amax(x)), DType::kF64);
  const Census census = graph.Check(x);
  graph.Output("nan", census.nan);
  graph.Output("inf", census.inf);
  graph.Output("zero", census.zero);
  graph.Output("subnormal", census.subnormal);
  graph.Output("first", census.first_nonfinite);
  const Outcome outcome = session.client().Run(graph.spec(), kUnchecked);
  BLASD_RETURN_IF_ERROR(Review(outcome, input.file.Label(*part.tensor), {&part, 1}, options));

  Figures figures{.tensor = part.tensor};
  BLASD_ASSIGN_OR_RETURN(figures.nrm2, OneReal(outcome, "nrm2"));
  BLASD_ASSIGN_OR_RETURN(figures.amax, OneReal(outcome, "amax"));
  BLASD_ASSIGN_OR_RETURN(figures.nan, Total(outcome, "nan"));
  BLASD_ASSIGN_OR_RETURN(figures.inf, Total(outcome, "inf"));
  BLASD_ASSIGN_OR_RETURN(figures.zero, Total(outcome, "zero"));
  BLASD_ASSIGN_OR_RETURN(figures.subnormal, Total(outcome, "subnormal"));
  BLASD_ASSIGN_OR_RETURN(const std::vector<int64_t> positions, outcome.Integers("first"));
  figures.first_nonfinite = FirstElement(x, positions);
  return figures;
}

absl::StatusOr<double> GlobalNorm(const Client& client, const std::vector<Figures>& all) {
  std::vector<double> norms(all.size());
  std::ranges::transform(all, norms.begin(), &Figures::nrm2);
  BLASD_ASSIGN_OR_RETURN(const Buffer buffer, client.Upload(norms));
  Graph graph;
  graph.Output("nrm2", graph.Nrm2(buffer.All()));
  return OneReal(client.Run(graph.spec(), kUnchecked), "nrm2");
}

void PrintAsJson(const std::vector<Figures>& all, double nrm2, const Input& input) {
  Json tensors = Json::array();
  for (const Figures& figures : all) {
    const std::optional<int64_t>& first = figures.first_nonfinite;
    tensors.push_back({{"name", figures.tensor->name},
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
  PrintJson({{"nrm2", JsonNumber(nrm2)}, {"tensors", tensors}, {"skipped", input.skipped}});
}

std::string Rounded(double number) {
  return std::isfinite(number) ? absl::StrFormat("%.6g", number) : NumberText(number);
}

void PrintAsTable(const std::vector<Figures>& all, double nrm2) {
  constexpr size_t kTextColumns = 3;
  constexpr size_t kMaxWidth = 72;  // One absurd name must not pad every row.
  std::vector<std::vector<std::string>> rows = {
      {"tensor", "type", "shape", "nrm2", "amax", "NaN", "Inf", "zero", "subnormal"}};
  int64_t elements = 0;
  for (const Figures& figures : all) {
    const formats::Tensor& tensor = *figures.tensor;
    rows.push_back({Printable(tensor.name), tensor.type.name, formats::ToText(tensor.shape),
                    Rounded(figures.nrm2), Rounded(figures.amax), absl::StrCat(figures.nan),
                    absl::StrCat(figures.inf), absl::StrCat(figures.zero),
                    absl::StrCat(figures.subnormal)});
    elements += tensor.length();
  }
  std::vector<int> widths(rows.front().size());
  for (const std::vector<std::string>& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], static_cast<int>(std::min(row[i].size(), kMaxWidth)));
    }
  }
  for (size_t r = 0; r < rows.size(); ++r) {
    for (size_t i = 0; i < widths.size(); ++i) {
      const int width = i < kTextColumns ? -widths[i] : widths[i];
      std::cout << absl::StrFormat("%s%*s", i == 0 ? "" : "  ", width, rows[r][i]);
    }
    if (r > 0 && all[r - 1].first_nonfinite) {
      std::cout << "  <- first at element " << *all[r - 1].first_nonfinite;
    } else if (r > 0 && !std::isfinite(all[r - 1].nrm2)) {
      std::cout << "  <- the norm overflowed";
    }
    std::cout << '\n';
  }
  std::cout << '\n'
            << Counted(std::ssize(all), "tensor") << ", " << Counted(elements, "element")
            << ", global nrm2 " << Rounded(nrm2) << '\n';
}

}  // namespace

absl::Status Check(const CheckOptions& options) {
  BLASD_ASSIGN_OR_RETURN(const Input input,
                         Input::Open(options.input, {.unreadable = Unreadable::kRefuse}));
  BLASD_ASSIGN_OR_RETURN(const Session session, Session::Open(options.session));
  std::vector<Figures> all;
  int64_t nan = 0;
  int64_t inf = 0;
  int64_t bad_tensors = 0;
  for (const Part& part : input.parts) {
    BLASD_ASSIGN_OR_RETURN(const Figures figures, Measure(session, input, part, options.input));
    all.push_back(figures);
    nan += figures.nan;
    inf += figures.inf;
    bad_tensors += figures.first_nonfinite ? 1 : 0;
  }
  BLASD_ASSIGN_OR_RETURN(const double nrm2, GlobalNorm(session.client(), all));

  if (options.json) {
    PrintAsJson(all, nrm2, input);
  } else {
    PrintAsTable(all, nrm2);
  }
  BLASD_RETURN_IF_ERROR(FlushResults());
  if (bad_tensors == 0 && !std::isfinite(nrm2)) {
    Note(absl::StrCat("warning: ", input.file.path(),
                      ": every element is finite, but the global norm overflowed f64"));
  }
  if (bad_tensors == 0) return absl::OkStatus();
  return Fail(Error::kCheckNumericsFail, input.file.path(), ": ", nan, " NaN and ", inf, " Inf in ",
              Counted(bad_tensors, "tensor"));
}

}  // namespace blasd::cli
