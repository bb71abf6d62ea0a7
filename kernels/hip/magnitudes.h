// Questions about the magnitudes in a tile, answered on their bits, a whole register at a time.
#pragma once

#include <cstdint>

#include "kernels/element.h"
#include "kernels/hip/device.h"
#include "kernels/hip/tile.h"

namespace blasd::kernels {

// The smallest and the largest magnitude among a tile's parts, padding included.
template <typename T>
struct Bounds {
  typename T::Word smallest;
  typename T::Word largest;
};

// `bits` in each part of a word.
template <typename T>
BLASD_DEVICE typename T::Word Splat(typename T::Word bits) {
  return T::kPacked ? bits * 0x10001 : bits;
}

template <typename T>
BLASD_DEVICE typename T::Word Magnitudes(const T& tile, int index) {
  return tile.word(index) & Splat<T>(T::E::kMagnitude);
}

template <typename T>
BLASD_DEVICE Bounds<T> FindBounds(const T& tile) {
  using Word = typename T::Word;
  Word smallest = Magnitudes(tile, 0);
  Word largest = smallest;
  BLASD_UNROLL
  for (int i = 1; i < T::kWords; ++i) {
    if constexpr (T::kPacked) {
      smallest = MinOfHalves(smallest, Magnitudes(tile, i));
      largest = MaxOfHalves(largest, Magnitudes(tile, i));
    } else {
      smallest = Least(smallest, Magnitudes(tile, i));
      largest = Greatest(largest, Magnitudes(tile, i));
    }
  }
  if constexpr (T::kPacked) {
    return {Least(smallest & 0xffff, smallest >> 16), Greatest(largest & 0xffff, largest >> 16)};
  }
  return {smallest, largest};
}

// The sign bit of each part of the result says whether its magnitude is at least `floor`.
template <typename T>
BLASD_DEVICE typename T::Word AtLeast(const T& tile, int index, typename T::Word floor) {
  return (Magnitudes(tile, index) + Splat<T>(T::E::kSign - floor)) & Splat<T>(T::E::kSign);
}

template <typename T>
BLASD_DEVICE int CountAtLeast(const T& tile, typename T::Word floor) {
  uint32_t counts = 0;
  BLASD_UNROLL
  for (int i = 0; i < T::kWords; ++i) {
    counts += AtLeast(tile, i, floor) >> (8 * sizeof(typename T::Bits) - 1);
  }
  return static_cast<int>((counts & 0xffff) + (counts >> 16));
}

// The first part whose magnitude is at least `floor`. There must be one.
template <typename T>
BLASD_DEVICE int FirstAtLeast(const T& tile, typename T::Word floor) {
  int first = 0;
  typename T::Word signs = 0;
  BLASD_UNROLL
  for (int i = T::kWords - 1; i >= 0; --i) {
    if constexpr (T::kPacked) {
      if (AtLeast(tile, i, floor) == 0) continue;
      signs = AtLeast(tile, i, floor);
    } else if (Magnitudes(tile, i) < floor) {
      continue;
    }
    first = i;
  }
  if constexpr (T::kPacked) return 2 * first + ((signs & 0xffff) == 0 ? 1 : 0);
  return first;
}

// Counts only where the bounds show that there is something to count.
template <typename T>
BLASD_DEVICE Census TakeCensus(const T& tile, const Bounds<T>& bounds, const Reach& reach) {
  using E = typename T::E;
  const bool any_small = bounds.smallest < E::kMinNormal;
  const bool any_nonfinite = bounds.largest >= E::kInfinity;
  const int padding = T::kElements - (reach.end - reach.begin);
  Census census;
  if constexpr (E::kComplex) {
    if (!any_small && !any_nonfinite) return census;
    BLASD_UNROLL
    for (int k = 0; k < T::kElements; ++k) census.Add<E>(k, tile.bits(2 * k), tile.bits(2 * k + 1));
    census.zero -= padding;
  } else {
    if (any_small) {
      const int nonzero = CountAtLeast(tile, 1);
      census.zero = T::kElements - padding - nonzero;
      census.subnormal = nonzero - CountAtLeast(tile, E::kMinNormal);
    }
    if (any_nonfinite) {
      census.nan = CountAtLeast(tile, E::kInfinity + 1);
      census.inf = CountAtLeast(tile, E::kInfinity) - census.nan;
      census.first_nonfinite = FirstAtLeast(tile, E::kInfinity);
    }
  }
  return census;
}

}  // namespace blasd::kernels
