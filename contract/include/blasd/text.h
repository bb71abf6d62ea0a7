// Keeps a user's text harmless on its way into messages, logs and terminals.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace blasd {

bool IsUtf8(std::string_view text);

// `text` with control characters, and bytes that are not UTF-8, written as \xNN, and invisible
// characters, such as those that reverse a line's direction, as \u{NNNN}.
std::string Printable(std::string_view text);

// `text` if it fits in `max_bytes`, else as many whole characters as do, and "...".
std::string Shorten(std::string_view text, size_t max_bytes);

}  // namespace blasd
