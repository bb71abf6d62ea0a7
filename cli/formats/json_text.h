// Parses JSON that a stranger wrote.
#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>

#include "absl/status/statusor.h"
#include "cli/formats/store.h"

namespace blasd::formats {

// The most that ParseJson should be given.
inline constexpr int64_t kMaxJsonBytes = int64_t{16} << 20;

// A JSON file's text in UTF-8. The file may also be UTF-16 with a byte-order mark, as Windows
// PowerShell writes it.
absl::StatusOr<std::string> ReadJsonText(Store& file, int64_t max_bytes = kMaxJsonBytes);

// Takes UTF-8, with or without a byte-order mark and comments. An error names its line. Also
// refuses a key given twice, of which the library would silently keep one, deep nesting, and more
// values than fit in about 100 MiB.
absl::StatusOr<nlohmann::json> ParseJson(const std::string& text);

// "line 7": where a field such as "nodes[3].x" begins, in text that ParseJson takes.
std::string Locate(const std::string& text, const std::string& field);

// Bytes that are not UTF-8, as in a name that came from a file's stem, become U+FFFD.
std::string DumpJson(const nlohmann::json& value, int indent = -1);

}  // namespace blasd::formats
