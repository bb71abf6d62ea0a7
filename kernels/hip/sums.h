// The sums that a lane takes over its tile.
#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/hip/device.h"
#include "kernels/hip/tile.h"
#include "kernels/partial.h"

namespace blasd::kernels {

// The sum of `kTerms` terms, where add(i, sum) is sum plus term i.
template <typename Real, int kTerms, typename Add>
BLASD_DEVICE SumOf<Real> SumTerms(Add add) {
  // Plain sums use two chains too, so that one addition need not wait for the last.
  constexpr int kChain = sizeof(Real) == 8 ? CompensatedSum::kChain : kTerms / 2;
  SumOf<Real> total;
  BLASD_UNROLL
  for (int start = 0; start < kTerms; start += kChain) {
    SumOf<Real> chain;
    BLASD_UNROLL
    for (int i = start; i < start + kChain; ++i) chain.sum = add(i, chain.sum);
    if (start > 0) chain.Merge(total);
    total = chain;
  }
  return total;
}

// A 16-bit element's square is exact in f32, unless it leaves the range. Conversions to f64 are too
// slow for so many elements, and a chain of eight stays within the 4 ulp that their norms may be
// off.
template <DType kType>
BLASD_DEVICE Squares<float> SumShortSquares(const Tile<kType>& tile) {
  constexpr int kChain = 8;
  return {SumTerms<float, Tile<kType>::kParts / kChain>([&](int chain, double sum) {
    float squares = 0;
    BLASD_UNROLL
    for (int i = chain * kChain; i < (chain + 1) * kChain; ++i) {
      squares = std::fma(tile.part(i), tile.part(i), squares);
    }
    return sum + squares;
  })};
}

// `largest` is the bits of the tile's largest magnitude.
template <DType kType, typename Real = typename Tile<kType>::Real>
BLASD_DEVICE Squares<Real> SumSquares(const Tile<kType>& tile, uint64_t largest) {
  if constexpr (Tile<kType>::kPacked) {
    const float peak = Tile<kType>::Widen(largest);
    const bool in_range = peak < 0x1p60F && (peak > 0x1p-40F || peak == 0);
    if (kType == DType::kF16 || in_range) return SumShortSquares(tile);
  }
  Squares<Real> out;
  if constexpr (sizeof(Real) == 8) out.scale = out.ScaleFor(largest);
  out.squares = SumTerms<Real, Tile<kType>::kParts>([&](int i, double sum) {
    double x = tile.part(i);
    if constexpr (sizeof(Real) == 8) x *= out.scale;
    return std::fma(x, x, sum);
  });
  return out;
}

template <DType kType, typename Real = typename Tile<kType>::Real>
BLASD_DEVICE SumOf<Real> SumMagnitudes(const Tile<kType>& tile) {
  return SumTerms<Real, Tile<kType>::kParts>(
      [&](int i, double sum) { return sum + std::fabs(tile.part(i)); });
}

// Over the elements, of one part of x times one part of y.
template <DType kType, typename Real = typename Tile<kType>::Real>
BLASD_DEVICE SumOf<Real> SumProducts(const Tile<kType>& x, int x_part, const Tile<kType>& y,
                                     int y_part) {
  constexpr int kParts = Element<kType>::kParts;
  return SumTerms<Real, Tile<kType>::kElements>([&](int k, double sum) {
    return std::fma(double{x.part(k * kParts + x_part)}, double{y.part(k * kParts + y_part)}, sum);
  });
}

}  // namespace blasd::kernels
