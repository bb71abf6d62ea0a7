// Declares the commands that are about a daemon rather than data.
#pragma once

#include "cli/flags.h"

namespace blasd::cli {

void AddDaemonCommands(CommandLine& line);

}  // namespace blasd::cli
