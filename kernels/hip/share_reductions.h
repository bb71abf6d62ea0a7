// The reductions of an ItemShare. They answer what Accumulation also asks of a lane's tile.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "kernels/dispatch.h"
#include "kernels/element.h"
#include "kernels/hip/bounds.h"
#include "kernels/hip/device.h"
#include "kernels/hip/extreme_value.h"
#include "kernels/hip/item_share.h"
#include "kernels/hip/sums.h"
#include "kernels/state.h"

namespace blasd::kernels {

// One loop finds the bounds, and what the common reductions need, provided that all is finite.
template <DType kType>
class ShareMagnitudes {
 public:
  using E = Element<kType>;
  using Real = typename E::Real;
  using Found = Extreme<Real>;

  BLASD_DEVICE ShareMagnitudes(const ItemShare<kType>& share, ReductionSet asked) : share_(share) {
    if ((asked & kReductionsWith<Accumulator::kLargestMagnitude>) != 0) {
      Scan</*kFindsLargest=*/true, /*kSquares=*/true>();
    } else if ((asked & kReductionsWith<Accumulator::kSquares>) != 0) {
      Scan<false, true>();
    } else {
      Scan<false, false>();
    }
  }

  BLASD_DEVICE bool AllNormal() const {
    return smallest_ >= B::kMinNormal && largest_ < B::kInfinity;
  }

  BLASD_DEVICE ClassCounts CountClasses() const {
    ClassCounts classes;
    if (B::kAreElements && largest_ < B::kInfinity) return CountSmall();
    share_.ForEachSingle([&](int position, const auto& element) {
      classes.Add<E>(position, element.bits[0], E::kComplex ? element.bits[E::kParts - 1] : 0);
    });
    return classes;
  }

  BLASD_DEVICE Found FindExtreme(bool smallest) const {
    if (!smallest && largest_ < B::kCannotOverflow) return FindLargest();
    typename Found::Key best_rank = 0;
    int best = kNone;
    share_.ForEachSingle([&](int position, const auto& element) {
      const Complex<Real> x = element.Get(0);
      const auto rank =
          Found::RankOfKey(smallest, E::kComplex ? Found::KeyOf(x) : Found::KeyOf(x.re));
      if (rank <= best_rank && best != kNone) return;
      best_rank = rank;
      best = position;
    });
    return best == kNone ? Found{} : Found{best_rank, share_.Position(best)};
  }

  BLASD_DEVICE Squares<Real> SumOfSquares() const {
    Squares<Real> out = {squares_};
    if constexpr (sizeof(Real) == 8) {
      out.scale = out.ScaleFor(uint64_t{largest_} << B::kDroppedBits);
      if (out.scale != 1) out.squares = SumScaledSquares(out.scale);
    } else if constexpr (B::kPacked) {
      if (!SquaresFitF32<kType>(largest_)) out.squares = SumScaledSquares(1);
    }
    return out;
  }

  BLASD_DEVICE SumOf<Real> Sum() const {
    SumOf<Real> total;
    share_.ForEachRun([&](int /*position*/, const auto& run) {
      AddChain<std::decay_t<decltype(run)>::kParts>(
          total, [&](int i, double sum) { return sum + std::fabs(run.part(i)); });
    });
    return total;
  }

 private:
  using B = Bounds<kType>;
  using Parts = typename B::Parts;

  static constexpr int kNone = -1;

  template <bool kFindsLargest, bool kSquares>
  BLASD_DEVICE void Scan() {
    uint32_t least = B::kMagnitudes;
    uint32_t most = 0;
    share_.ForEachRun([&](int position, const auto& run) {
      using Run = std::decay_t<decltype(run)>;
      uint32_t peak = 0;
      BLASD_UNROLL
      for (int i = 0; i < Run::kWords; ++i) {
        const uint32_t word = run.word(i) & B::kMagnitudes;
        least = Parts::Min(least, Run::kPairs ? word : word * B::kOnes);
        peak = i == 0 ? word : Parts::Max(peak, word);
      }
      if constexpr (kFindsLargest && B::kAreElements) {
        if constexpr (Run::kPairs) peak = B::GreatestPart(peak);
        if (peak > most || leader_ == kNone) leader_ = position;
        most = Greatest(most, peak);
      } else {
        most = Parts::Max(most, peak);
        if constexpr (kFindsLargest) CompareMagnitudes(position, run);
      }
      if constexpr (kSquares) {
        using Chain = std::conditional_t<B::kPacked, float, double>;
        AddChain<Run::kParts, Chain>(squares_, [&](int i, Chain sum) {
          return std::fma(Chain{run.part(i)}, Chain{run.part(i)}, sum);
        });
      }
    });
    smallest_ = B::LeastPart(least);
    largest_ = B::GreatestPart(most);
  }

  template <typename Run>
  BLASD_DEVICE void CompareMagnitudes(int position, const Run& run) {
    BLASD_UNROLL
    for (int k = 0; k < Run::kCount; ++k) {
      const Complex<Real> x = run.Get(k);
      const Real magnitude = E::kComplex ? std::fabs(x.re) + std::fabs(x.im) : std::fabs(x.re);
      if (magnitude > leading_magnitude_) {
        leading_magnitude_ = magnitude;
        leader_ = position + k * share_.step();
      }
    }
  }

  BLASD_DEVICE Found FindLargest() const {
    if (leader_ == kNone) return {};
    int position = leader_;
    Real magnitude = leading_magnitude_;
    if constexpr (B::kAreElements) {
      BLASD_DO_NOT_UNROLL
      while ((share_.At(position).word(0) & B::kMagnitudes) != largest_) position += share_.step();
      magnitude = Tile<kType>::Widen(largest_);
    }
    return {BitCast<typename Found::Key>(magnitude), share_.Position(position)};
  }

  BLASD_DEVICE SumOf<Real> SumScaledSquares(double scale) const {
    SumOf<Real> total;
    share_.ForEachSingle([&](int /*position*/, const auto& run) {
      AddChain<E::kParts>(total, [&](int i, double sum) {
        return std::fma(run.part(i) * scale, run.part(i) * scale, sum);
      });
    });
    return total;
  }

  // For finite elements that are their own bounds.
  BLASD_DEVICE ClassCounts CountSmall() const {
    const uint32_t ones = Opaque(B::kOnes);  // Or each minimum becomes a test and two moves.
    int elements = 0;
    uint32_t nonzero = 0;
    uint32_t normal = 0;
    share_.ForEachRun([&](int /*position*/, const auto& run) {
      elements += run.kCount;
      BLASD_UNROLL
      for (int i = 0; i < run.kWords; ++i) {
        nonzero += Parts::Min(run.word(i) & B::kMagnitudes, ones);
        normal += Parts::Min(run.word(i) & B::kInfinity * B::kOnes, ones);
      }
    });
    return {.zero = elements - B::SumOfParts(nonzero),
            .subnormal = B::SumOfParts(nonzero) - B::SumOfParts(normal)};
  }

  const ItemShare<kType>& share_;
  uint32_t smallest_ = 0;
  uint32_t largest_ = 0;
  // The position of the first largest element, or of its run if the bounds are elements.
  int leader_ = kNone;
  Real leading_magnitude_ = -1;
  SumOf<Real> squares_;  // Unscaled.
};

template <DType kType, typename Real = typename Element<kType>::Real>
BLASD_DEVICE auto SumElements(const ItemShare<kType>& share) {
  ComplexSum<Real> total;
  share.ForEachRun([&](int /*position*/, const auto& run) {
    constexpr int kCount = std::decay_t<decltype(run)>::kCount;
    AddChain<kCount>(total.re, [&](int k, double sum) { return sum + run.Get(k).re; });
    if constexpr (Element<kType>::kComplex) {
      AddChain<kCount>(total.im, [&](int k, double sum) { return sum + run.Get(k).im; });
    }
  });
  if constexpr (Element<kType>::kComplex) {
    return total;
  } else {
    return total.re;
  }
}

// Of x times y, where `add(a, b, sum)` is sum plus their product.
template <DType kType, typename Add, typename Real = typename Element<kType>::Real>
BLASD_DEVICE SumOf<Real> SumRealProducts(const ItemShare<kType>& x, const ItemShare<kType>& y,
                                         Add add) {
  SumOf<Real> total;
  y.template ForEachRunWith<Stores::kNeither>(
      x, [&](int /*position*/, const auto& b, const auto& a) {
        AddChain<std::decay_t<decltype(a)>::kCount>(
            total, [&](int k, double sum) { return add(a.part(k), b.part(k), sum); });
      });
  return total;
}

// Of x times y, in y's runs. For complex elements, x's imaginary parts are first multiplied by
// `sign`.
template <DType kType, typename Real = typename Element<kType>::Real>
BLASD_DEVICE auto SumProducts(const ItemShare<kType>& x, const ItemShare<kType>& y, Real sign) {
  if constexpr (Element<kType>::kComplex) {
    ComplexSum<Real> total;
    y.template ForEachRunWith<Stores::kNeither>(
        x, [&](int /*position*/, const auto& b, const auto& a) { AddProducts(a, b, sign, total); });
    return total;
  } else {
    // Conversions to f64 are slow. The product of two 16-bit numbers is exact in f32, and so needs
    // only one. Products of bf16 can leave that range, but if that matters, their sum shows it.
    if constexpr (Bounds<kType>::kPacked) {
      const PlainSum total =
          SumRealProducts(x, y, [](float a, float b, double sum) { return sum + a * b; });
      if (kType == DType::kF16 || (std::fabs(total.sum) > 0x1p-80 && IsFinite(total.sum))) {
        return total;
      }
    }
    return SumRealProducts(x, y,
                           [](double a, double b, double sum) { return std::fma(a, b, sum); });
  }
}

template <bool kSmallest, DType kType, typename Real = typename Element<kType>::Real>
BLASD_DEVICE Extreme<Real> FindExtremeValue(const ItemShare<kType>& share,
                                            const ItemShare<kType>& /*range*/) {
  constexpr int kNone = -1;
  ExtremeValue<kSmallest, Real> best = {kNone};
  share.ForEachRun([&](int position, const auto& run) {
    if (best.first == kNone) best.first = position;
    BLASD_UNROLL
    for (int k = 0; k < run.kCount; ++k) best.Add(position + k * share.step(), run.part(k));
  });
  if (best.first == kNone) return {};
  return {best.rank(), share.Position(best.first)};
}

}  // namespace blasd::kernels
