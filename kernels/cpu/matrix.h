// The shapes of the data that the CPU's loops work on.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace blasd::kernels::cpu {

// The loops use only whole SIMD vectors, and take the last of a line from its very end. So the
// lines that they are given have at least this many bytes: two of the widest vectors.
inline constexpr int kMinLineBytes = 128;

class Lookahead;

// `lines` runs of `width` contiguous numbers, which start `pitch` numbers apart.
template <typename T>
struct Matrix {
  T* start = nullptr;
  int64_t pitch = 0;
  int lines = 0;
  int width = 0;
  Lookahead* ahead = nullptr;  // That of the operand that the numbers came from.

  T* line(int index) const { return start + index * pitch; }
  Matrix OneLine(int index) const { return {line(index), width, 1, width, ahead}; }

  bool dense() const { return lines == 1 || pitch == width; }
  bool narrow() const { return width * sizeof(T) < kMinLineBytes; }
  // The same numbers in one line, if they allow it.
  Matrix Joined() const { return dense() ? Matrix{start, 0, 1, lines * width, ahead} : *this; }
  // With lines that are wide enough for a loop. Those of a narrow matrix run on into what follows.
  Matrix Padded() const {
    return {start, pitch, lines, std::max<int>(width, kMinLineBytes / sizeof(T)), ahead};
  }
};

// Elements in memory. Element i of a line is `line * line_step + i * step` bytes from `start`.
struct StridedMatrix {
  std::byte* start = nullptr;
  int64_t line_step = 0;
  int64_t step = 0;
  int lines = 0;
  int elements = 0;  // In a line.

  bool operator==(const StridedMatrix&) const = default;
};

// The most items that are worked on together.
inline constexpr int kMaxGroup = 512;

// One word of each item of a group. It is padded, so that rows do not share their cache sets.
struct alignas(64) WordRow : std::array<double, kMaxGroup + 8> {};

// Memory for `size` numbers, which starts a cache line and lasts until the next call.
template <typename T>
T* Room(std::vector<T>& memory, int64_t size) {
  constexpr int64_t kPerLine = 64 / sizeof(T);
  if (std::ssize(memory) < size + kPerLine) memory.resize(size + kPerLine);
  return memory.data() + -(reinterpret_cast<uintptr_t>(memory.data()) / sizeof(T)) % kPerLine;
}

}  // namespace blasd::kernels::cpu
