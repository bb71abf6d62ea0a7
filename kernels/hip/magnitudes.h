// Questions about the magnitudes in a tile, answered on their bits, a whole register at a time.
//
// The common paths each drop the signs in their own way. If they shared one, the compiler would
// keep a second tile of registers for it, and a third fewer warps would fit.
#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/element.h"
#include "kernels/hip/device.h"
#include "kernels/hip/sums.h"
#include "kernels/hip/tile.h"
#include "kernels/state.h"

namespace blasd::kernels {

// A "bound" here is the bits of a part's magnitude, or the high half of those of a 64-bit part.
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
    return LeastPart(Parts::Min(as_unsigned & kMagnitudes, as_signed & kMagnitudes));
  }

  // The lower bound once every part has been multiplied by a real `factor`. Rounding keeps order.
  template <typename Factor>
  static BLASD_DEVICE uint32_t ScaledBound(uint32_t bound, Factor factor) {
    const Real part = T::Widen(static_cast<typename E::Bits>(uint64_t{bound} << kDroppedBits));
    return (T::Narrow(factor * part) & E::kMagnitude) >> kDroppedBits;
  }

  // `tile` is trimmed. A lower bound that is too low only costs time.
  BLASD_DEVICE Magnitudes(const T& tile, const TileRange<T::kType>& range, uint32_t lower_bound)
      : tile_(tile), range_(range), smallest_(lower_bound), largest_(LargestOf(tile)) {}

  BLASD_DEVICE auto SumOfSquares() const {
    return SumSquares(tile_, uint64_t{largest_} << kDroppedBits);
  }
  BLASD_DEVICE auto Sum() const { return SumMagnitudes(tile_); }

  // Whether no part is zero, subnormal, infinite or NaN, so that a check would count nothing.
  BLASD_DEVICE bool AllNormal() const { return smallest_ >= kMinNormal && largest_ < kInfinity; }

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
    if constexpr (kDroppedBits != 0 || E::kComplex) {
      if (!smallest && largest_ < kInfinity - kMinNormal) return CompareMagnitudes();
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
  using Parts = PartsOfWord<T::kPacked>;

  // The high half of a 64-bit part tells its class well enough to rule one out.
  static constexpr int kDroppedBits = sizeof(typename E::Bits) == 8 ? 32 : 0;
  static constexpr int kWords = kDroppedBits == 0 ? T::kWords : T::kWords / 2;
  static constexpr uint32_t kSign = E::kSign >> kDroppedBits;
  static constexpr uint32_t kMinNormal = E::kMinNormal >> kDroppedBits;
  static constexpr uint32_t kInfinity = E::kInfinity >> kDroppedBits;
  static constexpr uint32_t kOnes = T::kPacked ? 0x10001 : 1;  // A one in each part of a word.
  static constexpr uint32_t kMagnitudes = (kSign - 1) * kOnes;

  static BLASD_DEVICE uint32_t At(const T& tile, int word) {
    return tile.word(kDroppedBits == 0 ? word : 2 * word + 1);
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
    const uint32_t largest = Parts::Max(as_unsigned & kMagnitudes, as_signed & kMagnitudes);
    return T::kPacked ? Greatest(largest & 0xffff, largest >> 16) : largest;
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

  static BLASD_DEVICE uint32_t LeastPart(uint32_t word) {
    return T::kPacked ? Least(word & 0xffff, word >> 16) : word;
  }

  static BLASD_DEVICE int SumOfParts(uint32_t counts) {
    return static_cast<int>((counts & 0xffff) + (counts >> 16));
  }

  BLASD_DEVICE bool BoundsAreFiniteElements() const {
    return kDroppedBits == 0 && !E::kComplex && largest_ < kInfinity;
  }

  // In each part of the result, a bit for each of 16 words from `first` on, the first one highest:
  // whether that part's magnitude is the largest.
  BLASD_DEVICE uint32_t FindLargest(int first) const {
    uint32_t differs = 0;
    BLASD_UNROLL
    for (int i = first; i < first + 16; ++i) {
      if (tile_.EndsAt(i, kWords)) break;
      differs += Parts::Min((At(tile_, i) ^ largest_ * kOnes) & kMagnitudes, kOnes)
                 << (first + 15 - i);
    }
    return differs ^ 0xffff * kOnes;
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
    const uint32_t ones = Opaque(kOnes);  // Or each minimum becomes a test and two moves.
    uint32_t nonzero = 0;
    uint32_t below = ~uint32_t{0};  // Twice the smallest magnitude but zero, less one.
    BLASD_UNROLL
    for (int i = 0; i < kWords; ++i) {
      if (tile_.IsPastItem(i, kWords)) break;
      const uint32_t twice = Parts::Add(At(tile_, i), At(tile_, i));
      nonzero += Parts::Min(twice, ones);
      below = Parts::Min(below, Parts::Add(twice, ~uint32_t{0}));
    }
    classes.zero = tile_.elements() - SumOfParts(nonzero);
    if (LeastPart(below) >= 2 * kMinNormal - 1) return;
    uint32_t normal = 0;
    BLASD_UNROLL
    for (int i = 0; i < kWords; ++i) {
      if (tile_.IsPastItem(i, kWords)) break;
      normal += Parts::Min(At(tile_, i) & kInfinity * kOnes, kOnes);
    }
    classes.subnormal = SumOfParts(nonzero) - SumOfParts(normal);
  }

  const T& tile_;
  const TileRange<T::kType>& range_;
  uint32_t smallest_;
  uint32_t largest_;
};

}  // namespace blasd::kernels
