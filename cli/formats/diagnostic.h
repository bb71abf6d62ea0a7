// The parts of an error about a file, as people should read them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace blasd::formats {

// What errno says went wrong with `action`: "cannot open it: Permission denied".
absl::Status SystemError(const char* action);

// In quotes, and cut short if it is absurdly long.
std::string Quoted(std::string_view name);

// "a, b, c and 7 more".
std::string FirstFew(const std::vector<std::string>& names, size_t shown = 5);

}  // namespace blasd::formats
