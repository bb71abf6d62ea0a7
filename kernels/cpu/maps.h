// Loops that work element by element, for the best SIMD target that this processor has.
#pragma once

#include <cstdint>

#include "blasd/dtype.h"
#include "blasd/operation.h"
#include "kernels/cpu/matrix.h"
#include "kernels/number.h"

namespace blasd::kernels::cpu {

// The blocks of a SIMD vector, within which shuffles are cheapest.
inline constexpr int kBlockBytes = 16;

// The matrices of one write, which have one shape. Any two are the same numbers or disjoint.
template <typename Bits>
struct WriteOperands {
  Matrix<Bits> x;    // Only a paired operation reads it.
  Matrix<Bits> old;  // What is scaled or added to.
  Matrix<Bits> to;
};

// Real alphas, in the working precision. One that changes nothing keeps every bit.
template <typename Real>
struct Factors {
  enum class Kind : uint8_t { kShared, kOfLines, kOfRuns };

  Kind kind;
  const Real* values;
  // For kOfRuns: in every line, each value serves so many parts, under kMinLineBytes of them. There
  // are kMinLineBytes more values than the parts need.
  int run = 1;
};

// Matrices hold the parts of elements in their own format, and are not narrow.
template <typename Bits, typename Real>
struct Maps {
  static const Maps& Get(DType type);

  void (*copy)(const Matrix<Bits>& from, const Matrix<Bits>& to);
  // Of these, `op` is scal or axpy.
  void (*write)(Op op, const Factors<Real>& alphas, const WriteOperands<Bits>& operands);
  // For complex elements alone. These matrices may be narrow.
  void (*write_complex)(Op op, Complex<Real> alpha, const WriteOperands<Bits>& operands);
  // Does any write to `n` parts, for as long as every one that is read or written is normal, so
  // that no check has anything to count. Gives how many it did: an even number, and perhaps a few
  // too few.
  int64_t (*write_while_normal)(Op op, Real alpha, const Bits* x, Bits* y, int64_t n);

  // Makes a column of elements of each line of `from`. That may be narrow, and if its lines are
  // under kBlockBytes, so many bytes must follow it. The last column is repeated to fill whole
  // vectors, so `room` must allow kMinLineBytes more for each line of the result.
  Matrix<Bits> (*transpose)(const Matrix<Bits>& from, Bits* room);

  // From elements with gaps between them to a dense copy, and back. kMinLineBytes must follow the
  // copy. They give false, with nothing done, unless a SIMD vector spans several elements. They are
  // null for elements of over 16 bits, and on a target that could not leave the gaps alone.
  bool (*gather)(const StridedMatrix& memory, const Matrix<Bits>& copy);
  bool (*scatter)(const StridedMatrix& memory, const Matrix<Bits>& copy);
};

}  // namespace blasd::kernels::cpu
