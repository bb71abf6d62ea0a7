#include "blasd/text.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <utility>

#include "absl/strings/str_format.h"

namespace blasd {
namespace {

struct Character {
  char32_t code;
  size_t bytes;
};

bool IsContinuation(char byte) { return (byte & 0xC0) == 0x80; }

// The character that `text` starts with, unless it is malformed. `text` is not empty.
std::optional<Character> FirstCharacter(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text.front());
  const size_t bytes = std::countl_one(lead);
  if (bytes == 0) return Character{lead, 1};
  if (bytes == 1 || bytes > 4 || bytes > text.size()) return std::nullopt;

  char32_t code = lead & (0x7F >> bytes);
  for (const char byte : text.substr(1, bytes - 1)) {
    if (!IsContinuation(byte)) return std::nullopt;
    code = code << 6 | (byte & 0x3F);
  }
  constexpr std::array<char32_t, 5> kSmallest = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  if (code < kSmallest[bytes] || code > 0x10FFFF || surrogate) return std::nullopt;
  return Character{code, bytes};
}

bool IsControl(char32_t code) { return code < 0x20 || (code >= 0x7F && code < 0xA0); }

// Those that take no room, or that reorder or break a line: Unicode's Default_Ignorable_Code_Point,
// which has the bidirectional controls, with the other invisible formats and the line separators.
bool IsInvisible(char32_t code) {
  constexpr std::pair<char32_t, char32_t> kRanges[] = {
      {0xAD, 0xAD},       {0x34F, 0x34F},    {0x61C, 0x61C},     {0x115F, 0x1160},
      {0x17B4, 0x17B5},   {0x180B, 0x180F},  {0x200B, 0x200F},   {0x2028, 0x202E},
      {0x2060, 0x206F},   {0x3164, 0x3164},  {0xFE00, 0xFE0F},   {0xFEFF, 0xFEFF},
      {0xFFA0, 0xFFA0},   {0xFFF0, 0xFFFB},  {0x13430, 0x1343F}, {0x1BCA0, 0x1BCA3},
      {0x1D173, 0x1D17A}, {0xE0000, 0xE0FFF}};
  return code >= kRanges[0].first && std::ranges::any_of(kRanges, [code](const auto& range) {
           return code >= range.first && code <= range.second;
         });
}

}  // namespace

bool IsUtf8(std::string_view text) {
  while (!text.empty()) {
    const std::optional<Character> character = FirstCharacter(text);
    if (!character) return false;
    text.remove_prefix(character->bytes);
  }
  return true;
}

std::string Printable(std::string_view text) {
  std::string printable;
  while (!text.empty()) {
    const std::optional<Character> character = FirstCharacter(text);
    if (!character || IsControl(character->code)) {
      absl::StrAppendFormat(&printable, "\\x%02x", static_cast<uint8_t>(text.front()));
      text.remove_prefix(1);
      continue;
    }
    if (IsInvisible(character->code)) {
      absl::StrAppendFormat(&printable, "\\u{%04x}", uint32_t{character->code});
    } else {
      printable += text.substr(0, character->bytes);
    }
    text.remove_prefix(character->bytes);
  }
  return printable;
}

std::string Shorten(std::string_view text, size_t max_bytes) {
  if (text.size() <= max_bytes) return std::string(text);
  size_t end = max_bytes;
  while (end > 0 && IsContinuation(text[end])) --end;
  return std::string(text.substr(0, end)) + "...";
}

}  // namespace blasd
