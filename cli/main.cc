#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "blasd/error.h"
#include "cli/command_line.h"
#include "cli/console.h"

namespace {

constexpr int kDataFailedCheck = 1;
constexpr int kOtherError = 2;

absl::Status Run(int argc, const char* const* argv) {
  BLASD_ASSIGN_OR_RETURN(const blasd::cli::Command command,
                         blasd::cli::ParseCommandLine(argc, argv));
  BLASD_RETURN_IF_ERROR(command());
  return blasd::cli::FlushResults();
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status = Run(argc, argv);
  if (status.ok()) return 0;
  const std::optional<blasd::Error> error = blasd::ErrorOf(status);
  // blasd's own statuses begin with their names; gRPC's do not.
  const std::string name = error ? "" : absl::StatusCodeToString(status.code()) + ": ";
  blasd::cli::Note(absl::StrCat(name, status.message()));
  return error == blasd::Error::kCheckNumericsFail ? kDataFailedCheck : kOtherError;
}
