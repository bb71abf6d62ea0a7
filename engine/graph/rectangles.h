// A plane sweep over rectangles of elements.
#pragma once

#include <cstdint>
#include <span>

namespace blasd::engine {

// Columns [left, right) of rows [top, bottom). Never empty.
struct Rectangle {
  int64_t left = 0;
  int64_t right = 0;
  int64_t top = 0;
  int64_t bottom = 0;
  bool written = false;
};

// Rectangles that are only read may meet each other. O(n log n).
bool AnyWrittenMeetsAnother(std::span<const Rectangle> rectangles);

}  // namespace blasd::engine
