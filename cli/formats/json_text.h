// Parses JSON that a stranger wrote.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "absl/status/statusor.h"

namespace blasd::formats {

// Takes UTF-8, with or without a byte-order mark and comments. A syntax error names its line. Also
// refuses a key given twice, of which the library would silently keep one, and deep nesting.
absl::StatusOr<nlohmann::json> ParseJson(const std::string& text);

}  // namespace blasd::formats
