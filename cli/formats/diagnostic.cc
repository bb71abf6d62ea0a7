#include "cli/formats/diagnostic.h"

#include <cerrno>
#include <system_error>

#include "blasd/error.h"

namespace blasd::formats {

absl::Status SystemError(const char* action) {
  const int number = errno;
  return Fail(Error::kInvalidValue, "cannot ", action, ": ",
              std::generic_category().message(number));
}

}  // namespace blasd::formats
