// Prints aligned columns on stdout, and spells their cells.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace blasd::cli {

struct TableRow {
  std::vector<std::string> cells;  // Any text: it is made printable.
  std::string alarm;               // If not empty, it follows the row, and both stand out.
};

// The first row is the heading. The first `text_columns` are aligned left, and the rest right.
void PrintTable(std::vector<TableRow> rows, size_t text_columns);

// `text` in bold red, if stdout is a terminal and $NO_COLOR does not forbid it.
std::string Alarming(const std::string& text);

// To six digits.
std::string Rounded(double number);

// An element's index as NumPy would write it, and that with its place in a flat array.
std::vector<int64_t> IndexOf(const std::vector<int64_t>& shape, int64_t element);
std::string IndexText(const std::vector<int64_t>& shape, int64_t element);

// "1,234,567".
std::string WithCommas(int64_t count);

}  // namespace blasd::cli
