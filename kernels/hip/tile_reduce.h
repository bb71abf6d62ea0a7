// What one lane contributes to a reduction. Each overload fills in one kind of partial result.
#pragma once

#include <cmath>
#include <cstdint>

#include "blasd/operation.h"
#include "kernels/hip/device.h"
#include "kernels/hip/magnitudes.h"
#include "kernels/hip/tile.h"
#include "kernels/partial.h"

namespace blasd::kernels {

// What a reduction sees. Only a dot product looks at `other`.
template <typename T>
struct TileView {
  const T& tile;
  const T& other;
  const Bounds<T>& bounds;
  const Reach& reach;
};

// The sum of `kTerms` terms, where add(i, sum) is sum plus term i.
template <int kTerms, typename Add>
BLASD_DEVICE void SumTerms(PlainSum& total, Add add) {
  // Two chains keep the f64 unit busy.
  double even = 0;
  double odd = 0;
  BLASD_UNROLL
  for (int i = 0; i < kTerms; i += 2) {
    even = add(i, even);
    odd = add(i + 1, odd);
  }
  total.sum = even + odd;
}

template <int kTerms, typename Add>
BLASD_DEVICE void SumTerms(CompensatedSum& total, Add add) {
  BLASD_UNROLL
  for (int start = 0; start < kTerms; start += CompensatedSum::kChain) {
    CompensatedSum chain;
    BLASD_UNROLL
    for (int i = start; i < start + CompensatedSum::kChain; ++i) chain.sum = add(i, chain.sum);
    if (start == 0) {
      total = chain;
    } else {
      total.Merge(chain);
    }
  }
}

template <typename T>
BLASD_DEVICE void Reduce(Op /*op*/, const TileView<T>& view, Squares<typename T::Real>& out) {
  constexpr bool kWide = sizeof(typename T::Real) == 8;
  if constexpr (kWide) out.scale = out.ScaleFor(view.bounds.largest);
  SumTerms<T::kParts>(out.squares, [&](int i, double sum) {
    double x = view.tile.part(i);
    if constexpr (kWide) x *= out.scale;
    return std::fma(x, x, sum);
  });
}

template <typename T>
BLASD_DEVICE void Reduce(Op op, const TileView<T>& view, SumOf<typename T::Real>& out) {
  if (op == Op::kAsum) {
    SumTerms<T::kParts>(out, [&](int i, double sum) { return sum + std::fabs(view.tile.part(i)); });
  } else if (op < Op::kDot) {
    out.sum = CountOf(op, TakeCensus(view.tile, view.bounds, view.reach));
  } else if constexpr (T::kPaired && !T::E::kComplex) {
    SumTerms<T::kParts>(out, [&](int i, double sum) {
      return std::fma(double{view.other.part(i)}, double{view.tile.part(i)}, sum);
    });
  }
}

template <typename T>
BLASD_DEVICE void Reduce(Op op, const TileView<T>& view, ComplexSum<typename T::Real>& out) {
  if constexpr (T::kPaired) {
    const double sign = op == Op::kDotc ? -1 : 1;  // Of x's imaginary parts.
    SumTerms<T::kParts>(out.re, [&](int i, double sum) {
      const double x = view.other.part(i);
      return std::fma(i % 2 == 0 ? x : -sign * x, double{view.tile.part(i)}, sum);
    });
    SumTerms<T::kParts>(out.im, [&](int i, double sum) {
      const double x = view.other.part(i);
      return std::fma(i % 2 == 0 ? x : sign * x, double{view.tile.part(i ^ 1)}, sum);
    });
  }
}

template <typename T>
BLASD_DEVICE void Reduce(Op op, const TileView<T>& view, Extreme<typename T::Real>& out) {
  using E = typename T::E;
  using Result = Extreme<typename T::Real>;
  using Word = typename T::Word;
  const Reach& reach = view.reach;
  const bool finite_only = op == Op::kFirstNonfinite && view.bounds.largest < E::kInfinity;
  if (reach.begin == reach.end || finite_only) return;

  int best = reach.begin;
  if (op == Op::kFirstNonfinite || !(E::kComplex || SeeksSmallest(op))) {
    // The bounds already hold the peak. All NaNs rank alike, and so does Inf if either will do.
    const Word top = Word{E::kInfinity} + (op == Op::kFirstNonfinite ? 0 : 1);
    const Word peak = Least(view.bounds.largest, top);
    best = Greatest(FirstAtLeast(view.tile, peak) / E::kParts, best);
    out.rank = Result::KeyOf(E::Widen(peak));
  } else {
    typename Result::Key best_rank = 0;
    BLASD_UNROLL
    for (int k = T::kElements - 1; k >= 0; --k) {
      const auto rank = Result::RankOf(
          op, E::kComplex ? Result::KeyOf(view.tile.Get(k)) : Result::KeyOf(view.tile.part(k)));
      if (k < reach.begin || k >= reach.end || rank < best_rank) continue;
      best_rank = rank;
      best = k;
    }
    out.rank = best_rank;
  }
  out.position = T::Position(reach, best);
}

}  // namespace blasd::kernels
