// Errors of the operating system, as people should read them.
#pragma once

#include "absl/status/status.h"

namespace blasd::formats {

// What errno says went wrong with `action`: "cannot open it: Permission denied".
absl::Status SystemError(const char* action);

}  // namespace blasd::formats
