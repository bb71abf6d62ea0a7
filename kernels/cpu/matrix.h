// The shape of data that the CPU's loops work on.
#pragma once

#include <cstdint>

#include "kernels/cpu/lookahead.h"

namespace blasd::kernels::cpu {

// `lines` runs of `width` contiguous numbers, which start `pitch` numbers apart.
template <typename T>
struct Matrix {
  T* start = nullptr;
  int64_t pitch = 0;
  int lines = 0;
  int width = 0;
  Lookahead ahead = {};

  T* line(int index) const { return start + index * pitch; }
  Matrix OneLine(int index) const { return {line(index), width, 1, width, ahead}; }

  bool dense() const { return pitch == width; }
  // The same numbers in one line, if they allow it.
  Matrix Joined() const { return dense() ? Matrix{start, 0, 1, lines * width, ahead} : *this; }
};

}  // namespace blasd::kernels::cpu
