// Loops over contiguous floats, for the best SIMD target that this processor has.
#pragma once

#include <cstddef>

#include "kernels/element.h"
#include "kernels/partial.h"

namespace blasd::kernels::cpu {

// A magnitude is the bits of a float without its sign.
template <typename Real>
struct Simd {
  using Bits = typename NativeFormat<Real>::Bits;
  using Sum = SumOf<Real>;

  struct Bounds {
    Bits smallest;
    Bits largest;
  };

  static const Simd& Get();

  const char* target;

  Bounds (*find_bounds)(const Real* x, size_t n);
  size_t (*count_at_least)(const Real* x, size_t n, Bits floor);
  // The first index whose magnitude is in [low, high], or n.
  size_t (*find_between)(const Real* x, size_t n, Bits low, Bits high);

  Sum (*sum_squares)(const Real* x, size_t n, double scale);  // Of x * scale.
  Sum (*sum_magnitudes)(const Real* x, size_t n);
  Sum (*sum_products)(const Real* x, const Real* y, size_t n);

  void (*scale)(Real alpha, Real* x, size_t n);
  void (*axpy)(Real alpha, const Real* x, Real* y, size_t n);
};

template <>
const Simd<float>& Simd<float>::Get();
template <>
const Simd<double>& Simd<double>::Get();

}  // namespace blasd::kernels::cpu
