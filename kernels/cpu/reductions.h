// Loops that reduce matrices of floats, for the best SIMD target that this processor has.
#pragma once

#include "kernels/cpu/matrix.h"
#include "kernels/element.h"
#include "kernels/state.h"

namespace blasd::kernels::cpu {

// A magnitude is the bits of a float without its sign.
template <typename Real>
struct Reductions {
  using Bits = typename NativeFormat<Real>::Bits;
  using Sum = SumOf<Real>;

  struct Bounds {
    Bits smallest;
    Bits largest;
  };

  struct Operand {
    const Matrix<Real>& parts;
    Bounds* bounds;
  };

  // Each gives one result for every line, or for every column. Sums also give the bounds of what
  // they read: of each line, or of all the columns together.
  struct Direction {
    // Of x * scale. Only f64 has scales.
    void (*sum_squares)(const Operand& x, const double* scales, Sum* sums);
    void (*sum_magnitudes)(const Operand& x, Sum* sums);
    void (*sum_elements)(const Operand& x, Sum* sums);
    void (*sum_complex_elements)(const Operand& x, Sum* re, Sum* im);
    void (*sum_products)(const Operand& x, const Operand& y, Sum* sums);
    // For complex elements, with x's imaginary parts times `sign`.
    void (*sum_complex_products)(const Operand& x, const Operand& y, double sign, Sum* re, Sum* im);
    // The largest, and where it first is.
    void (*find_largest)(const Matrix<Bits>& x, Bits* largest, Bits* places);
  };

  static const Reductions& Get();

  const char* target;
  Direction along_lines;
  Direction down_columns;

  void (*find_bounds)(const Matrix<Real>& x, Bounds* of_lines);
  // The largest or the smallest magnitude of each column, and the line where it first is.
  void (*find_column_magnitudes)(const Matrix<Real>& x, bool smallest, Bits* found, Bits* places);
  // The first index that has this magnitude. One must.
  int (*find_magnitude)(const Real* x, int n, Bits magnitude);
};

template <>
const Reductions<float>& Reductions<float>::Get();
template <>
const Reductions<double>& Reductions<double>::Get();

}  // namespace blasd::kernels::cpu
