#include "cli/formats/diagnostic.h"

#include <cerrno>
#include <optional>
#include <system_error>

#include "absl/strings/strip.h"
#include "blasd/error.h"

namespace blasd::formats {

absl::Status Within(const std::string& place, const absl::Status& status) {
  if (status.ok()) return status;
  const std::optional<Error> error = ErrorOf(status);
  if (!error) return {status.code(), absl::StrCat(place, ": ", status.message())};
  return Fail(*error, place, ": ",
              absl::StripPrefix(status.message(), absl::StrCat(Name(*error), ": ")));
}

absl::Status SystemError(const char* action) {
  const int number = errno;
  return Fail(Error::kInvalidValue, "cannot ", action, ": ",
              std::generic_category().message(number));
}

}  // namespace blasd::formats
