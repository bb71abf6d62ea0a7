// The sums that a lane takes over its tile.
#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/hip/device.h"
#include "kernels/hip/tile.h"
#include "kernels/state.h"

namespace blasd::kernels {

// The sum of the `kTerms` terms of a whole tile, where add(i, sum) is sum plus term i.
template <int kTerms, typename T, typename Add, typename Real = typename T::Real>
BLASD_DEVICE SumOf<Real> SumTerms(const T& tile, Add add) {
  // Plain sums use two chains too, so that one addition need not wait for the last.
  constexpr int kChain = sizeof(Real) == 8 ? CompensatedSum::kChain : kTerms / 2;
  SumOf<Real> total;
  BLASD_UNROLL
  for (int start = 0; start < kTerms; start += kChain) {
    if (tile.EndsAt(start, kTerms)) break;
    SumOf<Real> chain;
    BLASD_UNROLL
    for (int i = start; i < start + kChain; ++i) {
      if (i > start && tile.EndsAt(i, kTerms)) break;
      chain.sum = add(i, chain.sum);
    }
    if (start > 0) chain.Merge(total);
    total = chain;
  }
  return total;
}

// A 16-bit element's square is exact in f32, unless it leaves the range. Conversions to f64 are too
// slow for so many elements, and a chain of eight stays within the 4 ulp that their norms may be
// off.
template <typename T>
BLASD_DEVICE Squares<float> SumPackedSquares(const T& tile) {
  constexpr int kChain = 8;
  return {SumTerms<T::kParts / kChain>(tile, [&](int chain, double sum) {
    float squares = 0;
    BLASD_UNROLL
    for (int i = chain * kChain; i < (chain + 1) * kChain; ++i) {
      squares = std::fma(tile.part(i), tile.part(i), squares);
    }
    return sum + squares;
  })};
}

// Whether that holds for 16-bit elements whose largest magnitude has these bits.
template <DType kType>
BLASD_DEVICE bool SquaresFitF32(uint32_t largest) {
  const float peak = Tile<kType>::Widen(largest);
  return kType == DType::kF16 || (peak < 0x1p60F && (peak > 0x1p-40F || peak == 0));
}

// `largest` is the bits of the tile's largest magnitude.
template <typename T, typename Real = typename T::Real>
BLASD_DEVICE Squares<Real> SumSquares(const T& tile, uint64_t largest) {
  if constexpr (T::kPacked) {
    if (SquaresFitF32<T::kType>(largest)) return SumPackedSquares(tile);
  }
  Squares<Real> out;
  if constexpr (sizeof(Real) == 8) out.scale = out.ScaleFor(largest);
  out.squares = SumTerms<T::kParts>(tile, [&](int i, double sum) {
    double x = tile.part(i);
    if constexpr (sizeof(Real) == 8) x *= out.scale;
    return std::fma(x, x, sum);
  });
  return out;
}

template <typename T>
BLASD_DEVICE SumOf<typename T::Real> SumMagnitudes(const T& tile) {
  return SumTerms<T::kParts>(tile,
                             [&](int i, double sum) { return sum + std::fabs(tile.part(i)); });
}

template <typename T>
BLASD_DEVICE auto SumElements(const T& tile) {
  const auto sum_of_part = [&](int part) {
    return SumTerms<T::kElements>(
        tile, [&](int k, double sum) { return sum + tile.part(k * T::E::kParts + part); });
  };
  if constexpr (T::E::kComplex) {
    return ComplexSum<typename T::Real>{sum_of_part(0), sum_of_part(1)};
  } else {
    return sum_of_part(0);
  }
}

// Adds x times y to a chain, with x's imaginary part first multiplied by `sign`.
template <typename Real>
BLASD_DEVICE void AddProduct(Complex<Real> x, Real sign, Complex<Real> y, ComplexSum<Real>& chain) {
  const Number a = {x.re, sign * x.im};
  const Number b = {y.re, y.im};
  chain.re.sum = std::fma(-a.im, b.im, std::fma(a.re, b.re, chain.re.sum));
  chain.im.sum = std::fma(a.im, b.re, std::fma(a.re, b.im, chain.im.sum));
}

// Adds the terms of a few elements to `total` as one chain, where add(i, sum) is sum plus term i.
// A packet of 64-bit data has two, which is within CompensatedSum::kChain.
template <int kTerms, typename Chain = double, typename Total, typename Add>
BLASD_DEVICE void AddChain(Total& total, Add add) {
  Chain chain = 0;
  BLASD_UNROLL
  for (int i = 0; i < kTerms; ++i) chain = add(i, chain);
  total.Merge({chain});
}

// The same for the products of complex Elements.
template <typename X, typename Y, typename Real = typename X::Real>
BLASD_DEVICE void AddProducts(const X& x, const Y& y, Real sign, ComplexSum<Real>& total) {
  ComplexSum<Real> chain;
  BLASD_UNROLL
  for (int k = 0; k < X::kCount; ++k) AddProduct(x.Get(k), sign, y.Get(k), chain);
  total.Merge(chain);
}

// Of x times y. For complex elements, x's imaginary parts are first multiplied by `sign`.
template <DType kType, typename Real = typename Tile<kType>::Real>
BLASD_DEVICE auto SumProducts(const Tile<kType>& x, const Tile<kType>& y, Real sign) {
  constexpr int kElements = Tile<kType>::kElements;
  if constexpr (Element<kType>::kComplex) {
    // Each element adds two terms to each part's chain.
    constexpr int kChain = sizeof(Real) == 8 ? CompensatedSum::kChain / 2 : kElements / 4;
    ComplexSum<Real> total;
    BLASD_UNROLL
    for (int start = 0; start < kElements; start += kChain) {
      ComplexSum<Real> chain;
      BLASD_UNROLL
      for (int k = start; k < start + kChain; ++k) AddProduct(x.Get(k), sign, y.Get(k), chain);
      if (start > 0) chain.Merge(total);
      total = chain;
    }
    return total;
  } else {
    return SumTerms<kElements>(
        x, [&](int k, double sum) { return std::fma(double{x.part(k)}, double{y.part(k)}, sum); });
  }
}

}  // namespace blasd::kernels
