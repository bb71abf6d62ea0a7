#include "cli/table.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <clocale>
#include <cmath>
#include <cstdlib>
#include <cwchar>
#include <iostream>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "blasd/text.h"
#include "cli/spelling.h"

namespace blasd::cli {
namespace {

constexpr size_t kMaxWidth = 72;  // One absurd name must not pad every row.

// The columns that printable UTF-8 takes on a terminal: two for an ideograph, none for an accent.
size_t Width(const std::string& text) {
  if (IsPrintableAscii(text)) return text.size();
  static const locale_t kUtf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t previous = uselocale(kUtf8);
  std::wstring wide(text.size(), 0);
  const size_t length = std::mbstowcs(wide.data(), text.c_str(), wide.size());
  const int width = length > wide.size() ? -1 : wcswidth(wide.data(), length);
  uselocale(previous);
  return width < 0 ? text.size() : width;
}

std::string Styled(const char* style, const std::string& text) {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return std::string_view(value == nullptr ? "" : value);
  };
  const bool plain =
      isatty(STDOUT_FILENO) == 0 || !variable("NO_COLOR").empty() || variable("TERM") == "dumb";
  return plain ? text : absl::StrCat("\x1b[", style, "m", text, "\x1b[0m");
}

}  // namespace

void PrintTable(std::vector<TableRow> rows, size_t text_columns) {
  std::vector<size_t> widths(rows.front().cells.size());
  for (TableRow& row : rows) {
    for (size_t i = 0; i < widths.size(); ++i) {
      if (!IsPrintableAscii(row.cells[i])) row.cells[i] = Printable(row.cells[i]);
      widths[i] = std::max(widths[i], std::min(Width(row.cells[i]), kMaxWidth));
    }
  }
  std::string line;
  for (const TableRow& row : rows) {
    line.clear();
    for (size_t i = 0; i < widths.size(); ++i) {
      const size_t padding = widths[i] - std::min(widths[i], Width(row.cells[i]));
      line.append((i == 0 ? 0 : 2) + (i < text_columns ? 0 : padding), ' ');
      line.append(row.cells[i]).append(i < text_columns ? padding : 0, ' ');
    }
    if (!row.alarm.empty()) line = Alarming(absl::StrCat(line, "  <- ", row.alarm));
    std::cout << (&row == &rows.front() ? Styled("1", line) : line) << '\n';
  }
}

std::string Alarming(const std::string& text) { return Styled("1;31", text); }

std::string Rounded(double number) {
  if (!std::isfinite(number)) return AsText(number);
  std::array<char, 16> text{};
  return {text.data(),
          std::to_chars(text.begin(), text.end(), number, std::chars_format::general, 6).ptr};
}

std::vector<int64_t> IndexOf(const std::vector<int64_t>& shape, int64_t element) {
  std::vector<int64_t> index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; element /= shape[axis])
    index[axis] = element % shape[axis];
  return index;
}

std::string IndexText(const std::vector<int64_t>& shape, int64_t element) {
  if (shape.size() < 2) return absl::StrCat("element ", element);
  return absl::StrCat("[", absl::StrJoin(IndexOf(shape, element), ", "), "], element ", element);
}

std::string WithCommas(int64_t count) {
  std::string text = absl::StrCat(count);
  for (int64_t at = std::ssize(text) - 3; at > 0; at -= 3) text.insert(at, 1, ',');
  return text;
}

}  // namespace blasd::cli
