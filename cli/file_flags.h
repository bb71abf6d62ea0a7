// Declares the commands that work on files and named buffers.
#pragma once

#include "cli/flags.h"

namespace blasd::cli {

void AddFileCommands(CommandLine& line);

}  // namespace blasd::cli
