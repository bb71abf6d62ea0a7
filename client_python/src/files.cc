// `blasd check` and `blasd diff`. Each gives the JSON that the program prints.

#include <sstream>
#include <string>
#include <vector>

#include "blasd/local.h"
#include "cli/inspect/check_report.h"
#include "cli/inspect/diff_report.h"
#include "client_cpp/local/float_mode.h"
#include "client_python/src/errors.h"
#include "client_python/src/gil.h"
#include "client_python/src/module.h"

namespace blasd::python {
namespace {

std::vector<std::string> TextsOf(nb::handle texts, const char* what) {
  std::vector<std::string> all;
  for (const nb::handle text : texts) all.push_back(FromStr(text, what));
  return all;
}

absl::Status IgnoreProgress(double /*fraction*/) { return absl::OkStatus(); }

template <typename Report>
std::string JsonOf(const Report& report) {
  std::ostringstream json;
  report.WriteJson(json);
  return std::move(json).str();
}

nb::str CheckFiles(nb::handle paths, nb::handle tensors, bool allow_skipped) {
  const std::vector<std::string> all_paths = TextsOf(paths, "a path");
  const std::vector<std::string> patterns = TextsOf(tensors, "a tensor's name");
  return ToStr(OrRaise(Interruptibly([&]() -> absl::StatusOr<std::string> {
    const local::DefaultFloatMode mode;
    formats::FileSet set;
    for (const std::string& path : all_paths) set.Add(path);
    BLASD_ASSIGN_OR_RETURN(auto report, inspect::CheckReport::Choose(set, patterns, allow_skipped));
    BLASD_ASSIGN_OR_RETURN(const Client client, OpenLocalClient());
    BLASD_ASSIGN_OR_RETURN(const auto measurer, inspect::Measurer::Open(client));
    BLASD_RETURN_IF_ERROR(report.Measure(measurer, IgnoreProgress));
    if (report.has_only_failures()) return report.failures.front().status;
    return JsonOf(report);
  })));
}

nb::str DiffFiles(nb::handle a, nb::handle b, double rtol, double atol, nb::handle tensors,
                  bool allow_skipped) {
  const std::string path_a = FromStr(a, "a path");
  const std::string path_b = FromStr(b, "a path");
  const inspect::DiffRules rules{TextsOf(tensors, "a tensor's name"), {rtol, atol}, allow_skipped};
  return ToStr(OrRaise(Interruptibly([&]() -> absl::StatusOr<std::string> {
    const local::DefaultFloatMode mode;
    BLASD_ASSIGN_OR_RETURN(const auto model_a, formats::Model::Open(path_a));
    BLASD_ASSIGN_OR_RETURN(const auto model_b, formats::Model::Open(path_b));
    BLASD_ASSIGN_OR_RETURN(auto report, inspect::DiffReport::PairUp(model_a, model_b, rules));
    BLASD_RETURN_IF_ERROR(report.Compare(IgnoreProgress));
    return JsonOf(report);
  })));
}

}  // namespace

void BindFiles(nb::module_& module) {
  module.def("check_files", CheckFiles);
  module.def("diff_files", DiffFiles);
}

}  // namespace blasd::python
