#include "conformance/cases.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "conformance/reference.h"
#include "conformance/trial.h"

namespace blasd::conformance {
namespace {

using Json = nlohmann::json;

constexpr const char* kCases =
#include "level1.json.inc"
    ;

// "NaN" and the infinities are strings, and a complex number is a pair.
Number ParseNumber(const Json& json) {
  if (json.is_array()) return {ParseNumber(json[0]).real(), ParseNumber(json[1]).real()};
  return json.is_string() ? std::stod(json.get<std::string>()) : json.get<double>();
}

std::vector<Number> ParseList(const Json& json) {
  std::vector<Number> list;
  if (json.is_array()) {
    for (const Json& number : json) list.push_back(ParseNumber(number));
    return list;
  }
  const std::vector<Number> pattern = ParseList(json.at("repeat"));
  list.resize(json.at("length").get<size_t>());
  for (size_t i = 0; i < list.size(); ++i) list[i] = pattern[i % pattern.size()];
  const Json exceptions = json.value("at", Json::object());
  for (const auto& entry : exceptions.items()) {
    list[std::stoul(entry.key())] = ParseNumber(entry.value());
  }
  return list;
}

class Case {
 public:
  Case(const Client& client, const Json& json)
      : json_(json), args_(json.value("args", Json::object())), op_(json.at("op")), trial_(client) {
    const std::string type = json.at("dtype");
    type_ = *std::ranges::find_if(kElementTypes, [&](DType t) { return Name(t) == type; });
    x_ = Select(trial_.Add(type_, ParseList(json.at("x"))));
  }

  absl::Status Run() {
    BLASD_RETURN_IF_ERROR(BuildGraph());
    if (json_.contains("status")) return CheckStatus(json_.at("status"));
    BLASD_RETURN_IF_ERROR(trial_.Run(graph_, Mode()));
    BLASD_RETURN_IF_ERROR(trial_.outcome().status);
    const Json& want = json_.at("want");
    if (op_ == "check") {
      for (const auto& entry : want.items()) {
        BLASD_RETURN_IF_ERROR(
            Compare(entry.key(), trial_.output(entry.key()), {ParseNumber(entry.value())}));
      }
      return absl::OkStatus();
    }
    if (graph_.spec().outputs.empty())
      return Compare("x", trial_.array(x_.buffer), ParseList(want));
    return Compare(op_, trial_.output(op_), ParseList(want));
  }

 private:
  CheckMode Mode() const {
    return args_.value("check", "") == "fail" ? CheckMode::kFail : CheckMode::kReport;
  }

  Piece Select(Piece x) const {
    if (json_.contains("shape")) {
      const int64_t rows = json_["shape"][0];
      const int64_t columns = json_["shape"][1];
      if (args_.value("axis", -1) == 0) return {x.buffer, 0, rows, columns, 1, columns};
      return {.buffer = x.buffer, .n = columns, .count = rows};
    }
    return {x.buffer,
            args_.value("offset", int64_t{0}),
            args_.value("n", x.n),
            args_.value("incx", int64_t{1}),
            args_.contains("stride") ? std::optional(args_["stride"].get<int64_t>()) : std::nullopt,
            args_.value("batch_count", int64_t{1})};
  }

  absl::Status BuildGraph() {
    if (op_ == "scal") {
      const double alpha = args_.at("alpha");
      graph_.Scal(x_, args_.contains("alphai") ? Term(Number(alpha, args_["alphai"])) : alpha);
    } else if (op_ == "normalize") {
      Normalize(graph_, {x_});
    } else if (op_ == "clip") {
      return Clip(graph_, {x_}, args_.at("max_norm")).status();
    } else if (op_ == "check") {
      const Census census = graph_.Check(x_);
      graph_.Output("nan", census.nan);
      graph_.Output("inf", census.inf);
      graph_.Output("zero", census.zero);
      graph_.Output("subnormal", census.subnormal);
      graph_.Output("first_nonfinite", census.first_nonfinite);
    } else {
      graph_.Output(op_,
                    ApplyReduction(graph_, std::ranges::find(kOps, op_, &OpInfo::name)->op, x_));
    }
    return absl::OkStatus();
  }

  absl::Status CheckStatus(const std::string& status) {
    for (const Error error : {Error::kInvalidValue, Error::kInvalidSize}) {
      if (status == Name(error)) return trial_.CheckRefusal(graph_, error);
    }
    BLASD_RETURN_IF_ERROR(trial_.Check(graph_, Mode()));
    const Outcome& outcome = trial_.outcome();
    // Without fail mode it is the command line that gives this status, on finding a new Inf.
    const bool failed = Mode() == CheckMode::kFail
                            ? ErrorOf(outcome.status) == Error::kCheckNumericsFail
                            : outcome.report.back().inf > outcome.report.front().inf;
    if (failed && status == Name(Error::kCheckNumericsFail)) return absl::OkStatus();
    return absl::InternalError(absl::StrCat("the job gave no cause for ", status));
  }

  absl::Status Compare(const std::string& name, const HostArray& got,
                       const std::vector<Number>& want) const {
    if (got.length() != std::ssize(want)) {
      return absl::InternalError(
          absl::StrCat(name, " has ", got.length(), " numbers, not ", want.size()));
    }
    const int ulps = IsInteger(got.type()) ? 0 : json_.value("ulps", 0);
    for (int64_t i = 0; i < got.length(); ++i) {
      const Estimate estimate{want[i], ulps * Ulp(got.type(), want[i].real())};
      const bool wrong_zero =
          want[i] == 0.0 && std::signbit(got.Get(i).real()) != std::signbit(want[i].real());
      if (estimate.Allows(got.type(), got.Get(i)) && !wrong_zero) continue;
      return absl::InternalError(absl::StrCat(name, "[", i, "] is ", ToString(got.Get(i)), ", not ",
                                              ToString(want[i]), " within ", ulps, " ulp"));
    }
    return absl::OkStatus();
  }

  const Json& json_;
  const Json args_;
  const std::string op_;
  Trial trial_;
  DType type_;
  Piece x_;
  Graph graph_;
};

}  // namespace

std::vector<CaseResult> RunCases(const Client& client) {
  const Json file = Json::parse(kCases);
  std::vector<CaseResult> results;
  for (const Json& json : file.at("cases")) {
    results.push_back({json.at("id"), Case(client, json).Run()});
  }
  return results;
}

}  // namespace blasd::conformance
