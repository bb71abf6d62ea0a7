// The reproducible sums that a lane takes over its tile.
//
// Most tiles are finite and far from the ends of the range. The tiles before one, or a quick look
// at it, give its top bins, and its terms then need no scaling and no tests. That halves the
// instructions. Any other tile goes packet by packet through the general code, which gives the same
// digits.
#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/addend.h"
#include "kernels/hip/binned_sums.h"
#include "kernels/hip/bounds.h"
#include "kernels/hip/device.h"
#include "kernels/hip/elements.h"
#include "kernels/hip/lane_group.h"
#include "kernels/hip/magnitudes.h"
#include "kernels/hip/tile.h"

namespace blasd::kernels {

template <Term kTerm, DType kType>
class BinnedTile {
 public:
  using E = Element<kType>;
  using Real = typename E::Real;

  // The tiles are trimmed, and have `end` elements. The lane's words at `so_far` hold the sum of
  // its earlier tiles, unless that is null. Only a product looks at y, and it first multiplies x's
  // imaginary parts by `sign`. Every lane of the wave must call it.
  static BLASD_DEVICE auto Sum(const Tile<kType>& x, const Tile<kType>& y, int end,
                               const Magnitudes<Tile<kType>>& of_x, const uint64_t* so_far,
                               Real sign) {
    const uint32_t largest = of_x.largest();
    LaneBins<Unscaled> quick;
    bool is_usual = TakeTopsSoFar(y, largest, so_far, quick);
    if (!is_usual) {
      is_usual = true;
      BLASD_UNROLL
      for (int part = 0; part < Unscaled::kSums; ++part) {
        quick.parts[part].top = TopFor(kFindsPeak ? FindPeak(x, y, end, part) : largest);
        is_usual &= quick.parts[part].top != kUnknown;
      }
    }
    const bool fits_two_bins = WaveFitsTwoBins(of_x.smallest(), quick);
    LaneBins<Addends<E, kTerm, int>> bins;
    if (is_usual) {
      if (fits_two_bins) {
        AddDigits<2>(x, y, end, sign, quick);
      } else {
        AddDigits<kKeptBins>(x, y, end, sign, quick);
      }
      BLASD_UNROLL
      for (int part = 0; part < Unscaled::kSums; ++part) bins.parts[part] = quick.parts[part];
    } else {
      BLASD_DO_NOT_UNROLL
      for (int v = 0; v * Run::kCount < end; ++v) {
        bins.Add(BitCast<Run>(x.PacketAt(v)), BitCast<Run>(y.PacketAt(v)), sign);
      }
    }
    return StateOf<kTerm>(bins.parts);
  }

 private:
  using Run = Elements<kType, true>;
  using Unscaled = Addends<E, kTerm, int, /*kScales=*/false>;
  using B = Bounds<kType>;
  using Bound = Addend<false, false, int>;

  static constexpr bool kWide = sizeof(Real) == 8;
  static constexpr bool kFindsPeak = kTerm == Term::kProduct || Unscaled::kSums == 2;
  static constexpr int kUnknown = -1;
  // The loop has an exit after this many, so that the compiler does not unpack the whole tile at
  // once. Between exits are eight terms or more, to hide each other's latency.
  static constexpr int kPacketsPerExit =
      Greatest(8 / (Run::kCount * Unscaled::kPerElement * Unscaled::kSums), 1);

  template <int kBins>
  static BLASD_DEVICE void AddDigits(const Tile<kType>& x, const Tile<kType>& y, int end, Real sign,
                                     LaneBins<Unscaled>& bins) {
    BLASD_UNROLL
    for (int v = 0; v < kPacketsPerLane; ++v) {
      if (v > 0 && v % kPacketsPerExit == 0 && v * Run::kCount >= end) break;
      bins.template AddDigits<kBins>(RunAt(x, v, end), RunAt(y, v, end), sign);
    }
  }

  // Leaving out the lowest bin saves a third of the instructions for a term. The lanes of a wave
  // have to agree, or it would run both loops.
  static BLASD_DEVICE bool WaveFitsTwoBins(uint32_t smallest, const LaneBins<Unscaled>& bins) {
    if constexpr (kWide || kTerm == Term::kProduct) {
      return false;
    } else {
      const int top = Greatest(bins.parts[0].top, bins.parts[Unscaled::kSums - 1].top);
      return IsTrueInWholeWave(MissLowestBin<E, kTerm>(smallest, smallest, top));
    }
  }

  // It adds a zero that no compiler can see through, or they would keep what FindPeak has unpacked.
  static BLASD_DEVICE Run RunAt(const Tile<kType>& tile, int v, int end) {
    Packet packet = tile.GetPacket(v);
    if constexpr (B::kPacked && kFindsPeak) {
      BLASD_UNROLL
      for (uint32_t& word : packet.words) word ^= static_cast<uint32_t>(end) >> 16;
    }
    return BitCast<Run>(packet);
  }

  // Whether the bounds show that no term is above the top bins of the earlier tiles. The merge
  // would raise this tile's to those, so it needs no FindPeak. Those of 64-bit data may be out of
  // range.
  static BLASD_DEVICE bool TakeTopsSoFar(const Tile<kType>& y, uint32_t largest,
                                         const uint64_t* so_far, LaneBins<Unscaled>& bins) {
    if constexpr (kWide || !kFindsPeak) {
      return false;
    } else {
      if (so_far == nullptr) return false;
      double bound = Tile<kType>::Widen(largest);
      if constexpr (kTerm == Term::kProduct) {
        bound *= Tile<kType>::Widen(Magnitudes<Tile<kType>>::LargestOf(y));
      }
      bool fits = true;
      for (DigitSums& part : bins.parts) {
        part.top = ReadWords<BinnedSum>(so_far, kBlockThreads).top();
        fits &= Bound::BinOf(Bound{bound}.key()) <= part.top;
        so_far += int64_t{kWordsOf<BinnedSum>} * kBlockThreads;
      }
      return fits;
    }
  }

  // The high 32 bits of the largest magnitude among a part's terms, in the working precision.
  static BLASD_DEVICE uint32_t FindPeak(const Tile<kType>& x, const Tile<kType>& y, int end,
                                        int part) {
    uint32_t as_unsigned = 0;
    int32_t as_signed = 0;
    BLASD_UNROLL
    for (int i = 0; i < Tile<kType>::kElements * Unscaled::kPerElement; ++i) {
      if (B::kPacked && i > 0 && i % Run::kCount == 0 && i >= end) break;
      Real term =
          x.part(i * (E::kParts / Unscaled::kPerElement) + (kTerm == Term::kElement ? part : 0));
      // As a multiply-add, it is not the product that the digits need, and is not kept for them.
      if constexpr (kTerm == Term::kProduct) term = std::fma(term, y.part(i ^ part), Real{0});
      const auto high =
          static_cast<uint32_t>(uint64_t{NativeFormat<Real>::Narrow(term)} >> (kWide ? 32 : 0));
      as_unsigned = Greatest(as_unsigned, high);
      as_signed = Greatest(as_signed, static_cast<int32_t>(high));
    }
    return Greatest<uint32_t>(as_unsigned & INT32_MAX, as_signed);
  }

  // `peak` is what FindPeak gives, or else the greatest bound. kUnknown unless all that it may
  // stand for is in one bin, and far enough from the ends of the range.
  static BLASD_DEVICE int TopFor(uint32_t peak) {
    double low = 0;
    double high = 0;
    if constexpr (kWide) {
      low = BitCast<double>(uint64_t{peak} << 32);
      high = BitCast<double>(uint64_t{peak} << 32 | UINT32_MAX);
    } else if constexpr (kTerm == Term::kProduct) {
      high = BitCast<float>(peak);
      low = high * (1 - 0x1p-23);  // It may have been rounded up.
    } else {
      low = high = kFindsPeak ? BitCast<float>(peak) : Tile<kType>::Widen(peak);
      if (peak == 0) return 0;
    }
    if constexpr (kTerm == Term::kSquare) {
      low *= low;
      high *= high;
    }
    constexpr double kLeast = !kWide && kTerm == Term::kProduct ? 0x1p-120 : 0x1p-800;
    const int top = Bound::BinOf(Bound{high}.key());
    return low >= kLeast && high <= 0x1p800 && top == Bound::BinOf(Bound{low}.key()) ? top
                                                                                     : kUnknown;
  }
};

}  // namespace blasd::kernels
