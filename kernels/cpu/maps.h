// Loops that work element by element, compiled for the best SIMD target that this processor has.
#pragma once

#include <cstdint>

#include "blasd/dtype.h"
#include "blasd/operation.h"
#include "kernels/cpu/matrix.h"
#include "kernels/element.h"
#include "kernels/number.h"

namespace blasd::kernels::cpu {

// The elements whose larger part has a magnitude from `low` to `high` or, with `either_part`, that
// have any such part.
template <typename Bits>
struct Class {
  Bits low;
  Bits high;
  bool either_part = false;
};

// Matrices hold the parts of elements, in the working precision. A result that is not a matrix is
// dense, and overlaps nothing.
template <typename Real>
struct Maps {
  using Bits = typename NativeFormat<Real>::Bits;

  static const Maps& Get(bool complex);

  // Gives each element its rank as Extreme<Real> has it.
  void (*rank)(const Matrix<Real>& x, Op op, Bits* ranks);
  // Gives each element a 1 if it is in the class and a 0 if not, and counts the 1s.
  int (*mark)(const Matrix<Real>& x, Class<Bits> wanted, Real* marks);
  // Counts the zero and the subnormal elements, where `min_normal` ends the subnormals.
  ClassCounts (*count_small)(const Matrix<Real>& x, Bits min_normal);

  // Of these, scal ignores x and copy ignores alpha. x and y are the same numbers or disjoint.
  void (*write)(Op op, Real alpha, const Matrix<Real>& x, const Matrix<Real>& y);
  // The same for as long as every number that is read or written is normal, so that no check has
  // anything to count. Gives how many it did: an even number, and perhaps a few too few.
  int64_t (*write_while_normal)(Op op, Real alpha, const Real* x, Real* y, int64_t n);
  void (*write_complex)(Op op, Complex<Real> alpha, const Matrix<Real>& x, const Matrix<Real>& y);
  // With an alpha for each column of parts. One that changes nothing keeps every bit.
  void (*write_columns)(Op op, const Real* alphas, const Matrix<Real>& x, const Matrix<Real>& y);
};

template <>
const Maps<float>& Maps<float>::Get(bool complex);
template <>
const Maps<double>& Maps<double>::Get(bool complex);

// Between a 16-bit format and f32, as kernels/element.h does it.
struct Conversions {
  static const Conversions& Get(DType type);

  void (*widen)(const Matrix<uint16_t>& from, float* to);
  void (*narrow)(const float* from, const Matrix<uint16_t>& to);
};

}  // namespace blasd::kernels::cpu
