// Pieces of the messages that people read about their files.
#pragma once

#include <string>

#include "absl/status/status.h"

namespace blasd::formats {

// `status` with "`place`: " between its status name and its cause. OK stays OK.
absl::Status Within(const std::string& place, const absl::Status& status);

// What errno says went wrong with `action`: "cannot open it: Permission denied".
absl::Status SystemError(const char* action);

}  // namespace blasd::formats
