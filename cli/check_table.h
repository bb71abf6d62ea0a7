// What `blasd check` prints for a person.
#pragma once

#include <string>

#include "cli/inspect/check_report.h"

namespace blasd::cli {

// A row for each tensor, and then a summary.
void PrintCheckTable(const inspect::CheckReport& report);

// "2 NaN and 0 Inf in 1 tensor", or empty if every element that was checked is finite.
std::string FaultsOf(const inspect::CheckReport& report);

}  // namespace blasd::cli
