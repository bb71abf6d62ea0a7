// The program's commands and flags.
#pragma once

#include <functional>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace blasd::cli {

using Command = std::function<absl::Status()>;

// What the arguments ask for, ready to run. Asking for help is a command too.
absl::StatusOr<Command> ParseCommandLine(int argc, const char* const* argv);

}  // namespace blasd::cli
