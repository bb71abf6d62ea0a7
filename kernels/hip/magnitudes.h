// Questions about the magnitudes in a tile, answered on their bits, a whole register at a time.
//
// The common paths each drop the signs in their own way. If they shared one, the compiler would
// keep a second tile of registers for it, and a third fewer warps would fit.
#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/element.h"
#include "kernels/hip/bounds.h"
#include "kernels/hip/device.h"
#include "kernels/hip/sums.h"
#include "kernels/hip/tile.h"
#include "kernels/state.h"

namespace blasd::kernels {

template <typename T>
class Magnitudes {
 public:
  using E = typename T::E;
  using Real = typename E::Real;
  using Found = Extreme<Real>;

  // Take it before the tile is trimmed: with those zeros, the lane would have to count classes.
  static BLASD_DEVICE uint32_t LowerBoundOf(const T& tile) {
    // The least as a signed and as an unsigned integer are the smallest magnitudes of the two
    // signs.
    uint32_t as_unsigned = At(tile, 0);
    uint32_t as_signed = At(tile, 0);
    BLASD_UNROLL
    for (int i = 1; i < kWords; ++i) {
      if (tile.IsPastItem(i, kWords)) break;
      as_unsigned = Parts::Min(as_unsigned, At(tile, i));
      as_signed = Parts::SignedMin(as_signed, At(tile, i));
    }
    return B::LeastPart(Parts::Min(as_unsigned & B::kMagnitudes, as_signed & B::kMagnitudes));
  }

  static BLASD_DEVICE uint32_t LargestOf(const T& tile) {
    uint32_t as_unsigned = At(tile, 0);
    uint32_t as_signed = At(tile, 0);
    BLASD_UNROLL
    for (int i = 1; i < kWords; ++i) {
      if (tile.EndsAt(i, kWords)) break;
      as_unsigned = Parts::Max(as_unsigned, At(tile, i));
      as_signed = Parts::SignedMax(as_signed, At(tile, i));
    }
    return B::GreatestPart(Parts::Max(as_unsigned & B::kMagnitudes, as_signed & B::kMagnitudes));
  }

  // The lower bound once every part has been multiplied by a real `factor`. Rounding keeps order.
  template <typename Factor>
  static BLASD_DEVICE uint32_t ScaledBound(uint32_t bound, Factor factor) {
    const Real part = T::Widen(static_cast<typename E::Bits>(uint64_t{bound} << B::kDroppedBits));
    return (T::Narrow(factor * part) & E::kMagnitude) >> B::kDroppedBits;
  }

  // `tile` is trimmed. A lower bound that is too low only costs time.
  BLASD_DEVICE Magnitudes(const T& tile, const TileRange<T::kType>& range, uint32_t lower_bound)
      : tile_(tile), range_(range), smallest_(lower_bound), largest_(LargestOf(tile)) {}

  BLASD_DEVICE uint32_t smallest() const { return smallest_; }  // It may be too low.
  BLASD_DEVICE uint32_t largest() const { return largest_; }

  BLASD_DEVICE auto SumOfSquares() const {
    return SumSquares(tile_, uint64_t{largest_} << B::kDroppedBits);
  }
  BLASD_DEVICE auto Sum() const { return SumMagnitudes(tile_); }

  // Whether no part is zero, subnormal, infinite or NaN, so that a check would count nothing.
  BLASD_DEVICE bool AllNormal() const {
    return smallest_ >= B::kMinNormal && largest_ < B::kInfinity;
  }

  BLASD_DEVICE ClassCounts CountClasses() const {
    ClassCounts classes;
    if (BoundsAreFiniteElements()) {
      CountSmall(classes);
      classes.zero -= tile_.elements() - (range_.end() - range_.begin());
    } else {
      tile_.ForEachElement(range_, [&](int k) {
        classes.Add<E>(k, tile_.bits(k * E::kParts), E::kComplex ? tile_.bits(2 * k + 1) : 0);
      });
    }
    return classes;
  }

  BLASD_DEVICE Found FindExtreme(bool smallest) const {
    if (range_.begin() == range_.end()) return {};
    if (!smallest && BoundsAreFiniteElements()) {
      return {BitCast<typename Found::Key>(T::Widen(largest_)),
              range_.Position(Greatest(FirstLargest(), range_.begin()))};
    }
    if constexpr (!B::kAreElements) {
      if (!smallest && largest_ < B::kCannotOverflow) return CompareMagnitudes();
    }
    typename Found::Key best_rank = 0;
    int best = range_.begin();
    tile_.ForEachElement(range_, [&](int k) {
      const auto rank = Found::RankOfKey(
          smallest, E::kComplex ? Found::KeyOf(tile_.Get(k)) : Found::KeyOf(tile_.part(k)));
      if (rank <= best_rank) return;
      best_rank = rank;
      best = k;
    });
    return {best_rank, range_.Position(best)};
  }

 private:
  using B = Bounds<T::kType>;
  using Parts = typename B::Parts;

  static constexpr int kWords = B::kDroppedBits == 0 ? T::kWords : T::kWords / 2;

  static BLASD_DEVICE uint32_t At(const T& tile, int word) {
    return tile.word(B::kDroppedBits == 0 ? word : 2 * word + 1);
  }

  // For a tile in which no magnitude can overflow. The zeros outside the item never lead.
  BLASD_DEVICE Found CompareMagnitudes() const {
    Real largest = 0;
    int first = range_.begin();
    BLASD_UNROLL
    for (int k = 0; k < T::kElements; ++k) {
      if (tile_.EndsAt(k, T::kElements)) break;
      const Complex<Real> x = tile_.Get(k);
      const Real magnitude = E::kComplex ? std::fabs(x.re) + std::fabs(x.im) : std::fabs(x.re);
      if (magnitude > largest) {
        largest = magnitude;
        first = k;
      }
    }
    return {BitCast<typename Found::Key>(largest), range_.Position(first)};
  }

  BLASD_DEVICE bool BoundsAreFiniteElements() const {
    return B::kAreElements && largest_ < B::kInfinity;
  }

  // In each part of the result, a bit for each of 16 words from `first` on, the first one highest:
  // whether that part's magnitude is the largest.
  BLASD_DEVICE uint32_t FindLargest(int first) const {
    uint32_t differs = 0;
    BLASD_UNROLL
    for (int i = first; i < first + 16; ++i) {
      if (tile_.EndsAt(i, kWords)) break;
      differs += Parts::Min((At(tile_, i) ^ largest_ * B::kOnes) & B::kMagnitudes, B::kOnes)
                 << (first + 15 - i);
    }
    return differs ^ 0xffff * B::kOnes;
  }

  BLASD_DEVICE int FirstLargest() const {
    if constexpr (!T::kPacked) {
      uint32_t found = 0;
      BLASD_UNROLL
      for (int k = 0; k < T::kElements; ++k) {
        if (tile_.EndsAt(k, T::kElements)) break;
        if (std::fabs(tile_.part(k)) == T::Widen(largest_)) found += 1U << (31 - k);
      }
      return __clz(static_cast<int>(found));
    }
    const uint32_t early = FindLargest(0);
    const uint32_t late = tile_.elements() > T::kElements / 2 ? FindLargest(kWords - 16) : 0;
    const uint32_t found = early != 0 ? early : late;
    const int word = __clz(static_cast<int>(found | found << 16));
    return (early != 0 ? 0 : 32) + 2 * word + static_cast<int>(~found >> (15 - word) & 1);
  }

  // Zeros are common and subnormals are not, so the latter are first only looked for.
  BLASD_DEVICE void CountSmall(ClassCounts& classes) const {
    const uint32_t ones = Opaque(B::kOnes);  // Or each minimum becomes a test and two moves.
    uint32_t nonzero = 0;
    uint32_t below = ~uint32_t{0};  // Twice the smallest magnitude but zero, less one.
    BLASD_UNROLL
    for (int i = 0; i < kWords; ++i) {
      if (tile_.IsPastItem(i, kWords)) break;
      const uint32_t twice = Parts::Add(At(tile_, i), At(tile_, i));
      nonzero += Parts::Min(twice, ones);
      below = Parts::Min(below, Parts::Add(twice, ~uint32_t{0}));
    }
    classes.zero = tile_.elements() - B::SumOfParts(nonzero);
    if (B::LeastPart(below) >= 2 * B::kMinNormal - 1) return;
    uint32_t normal = 0;
    BLASD_UNROLL
    for (int i = 0; i < kWords; ++i) {
      if (tile_.IsPastItem(i, kWords)) break;
      normal += Parts::Min(At(tile_, i) & B::kInfinity * B::kOnes, B::kOnes);
    }
    classes.subnormal = B::SumOfParts(nonzero) - B::SumOfParts(normal);
  }

  const T& tile_;
  const TileRange<T::kType>& range_;
  uint32_t smallest_;
  uint32_t largest_;
};

}  // namespace blasd::kernels
