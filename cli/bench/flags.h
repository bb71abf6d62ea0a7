// Declares blasd bench.
#pragma once

#include "cli/flags.h"

namespace blasd::cli {

void AddBenchCommand(CommandLine& line);

}  // namespace blasd::cli
