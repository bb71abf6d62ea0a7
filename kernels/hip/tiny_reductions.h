// The reductions of a tiny item. They answer what Accumulation also asks of a tile.
#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/dispatch.h"
#include "kernels/element.h"
#include "kernels/hip/device.h"
#include "kernels/hip/extreme_value.h"
#include "kernels/hip/tiny_item.h"
#include "kernels/state.h"

namespace blasd::kernels {

BLASD_DEVICE void AddProduct(PlainSum& total, double a, double b) {
  total.sum = std::fma(a, b, total.sum);
}
BLASD_DEVICE void AddProduct(CompensatedSum& total, double a, double b) { total.Merge({a * b}); }

// One loop finds what the common reductions and the check need, provided that all is finite.
template <DType kType>
class TinyMagnitudes {
 public:
  using E = Element<kType>;
  using Real = typename E::Real;
  using Found = Extreme<Real>;

  BLASD_DEVICE TinyMagnitudes(const TinyItem<kType>& item, ReductionSet asked) : item_(item) {
    if ((asked & kReductionsWith<Accumulator::kLargestMagnitude>) != 0) {
      Scan</*kLargest=*/true, /*kSquares=*/true>();
    } else if ((asked & kReductionsWith<Accumulator::kSquares>) != 0) {
      Scan<false, true>();
    } else {
      Scan<false, false>();
    }
  }

  BLASD_DEVICE bool AllNormal() const {
    return smallest_ >= E::Widen(E::kMinNormal) && AllFinite();
  }

  BLASD_DEVICE ClassCounts CountClasses() const {
    ClassCounts classes;
    if (!E::kComplex && AllFinite()) {
      item_.ForEachElement([&](int /*position*/, Complex<Real> x) {
        if (x.re == 0) ++classes.zero;
        if (std::fabs(x.re) < E::Widen(E::kMinNormal)) ++classes.subnormal;
      });
      classes.subnormal -= classes.zero;
      return classes;
    }
    item_.template ForEachRun<false>(item_, [&](int position, const auto& run, const auto&) {
      BLASD_UNROLL
      for (int k = 0; k < run.kCount; ++k) {
        classes.Add<E>(position + k, run.re_bits(k), run.im_bits(k));
      }
    });
    return classes;
  }

  BLASD_DEVICE Found FindExtreme(bool smallest) const {
    if (!smallest && AllFinite()) return {BitCast<typename Found::Key>(largest_), first_largest_};
    Found found = {0, 0};
    item_.ForEachElement([&](int position, Complex<Real> x) {
      const auto rank =
          Found::RankOfKey(smallest, E::kComplex ? Found::KeyOf(x) : Found::KeyOf(x.re));
      if (rank > found.rank) found = {rank, position};
    });
    return found;
  }

  BLASD_DEVICE Squares<Real> SumOfSquares() const {
    Squares<Real> out;
    if constexpr (sizeof(Real) == 8) {
      // The total is near enough to the largest magnitude to choose the scale.
      out.scale = out.ScaleFor(BitCast<uint64_t>(total_));
      item_.ForEachElement([&](int /*position*/, Number x) {
        AddSquares(out.squares, Number{x.re * out.scale, x.im * out.scale});
      });
    } else {
      out.squares = squares_;
    }
    return out;
  }

  BLASD_DEVICE SumOf<Real> Sum() const {
    SumOf<Real> total;
    item_.ForEachElement([&](int /*position*/, Complex<Real> x) {
      total.Merge({std::fabs(x.re)});
      if constexpr (E::kComplex) total.Merge({std::fabs(x.im)});
    });
    return total;
  }

 private:
  template <typename Total>
  static BLASD_DEVICE void AddSquares(Total& total, Complex<Real> x) {
    AddProduct(total, x.re, x.re);
    if constexpr (E::kComplex) AddProduct(total, x.im, x.im);
  }

  template <bool kLargest, bool kSquares>
  BLASD_DEVICE void Scan() {
    item_.ForEachElement([&](int position, Complex<Real> x) {
      Real magnitude = std::fabs(x.re);
      smallest_ = std::fmin(smallest_, magnitude);
      if constexpr (E::kComplex) {
        smallest_ = std::fmin(smallest_, std::fabs(x.im));
        magnitude += std::fabs(x.im);
      }
      total_ += magnitude;
      if (kLargest && magnitude > largest_) {
        largest_ = magnitude;
        first_largest_ = position;
      }
      if constexpr (kSquares && sizeof(Real) == 4) AddSquares(squares_, x);
    });
  }

  // It is also false if the total has overflowed, which only costs time.
  BLASD_DEVICE bool AllFinite() const { return total_ < INFINITY; }

  const TinyItem<kType>& item_;
  Real smallest_ = 1;  // Of the magnitudes of the parts.
  Real total_ = 0;
  Real largest_ = 0;
  int first_largest_ = 0;
  PlainSum squares_;
};

template <DType kType, typename Real = typename Element<kType>::Real>
BLASD_DEVICE auto SumElements(const TinyItem<kType>& item) {
  ComplexSum<Real> total;
  item.ForEachElement([&](int /*position*/, Complex<Real> x) { total.Merge({{x.re}, {x.im}}); });
  if constexpr (Element<kType>::kComplex) {
    return total;
  } else {
    return total.re;
  }
}

// Of x times y. For complex elements, x's imaginary parts are first multiplied by `sign`.
template <DType kType, typename Real = typename Element<kType>::Real>
BLASD_DEVICE auto SumProducts(const TinyItem<kType>& x, const TinyItem<kType>& y, Real sign) {
  ComplexSum<Real> total;
  x.ForEachPair(y, [&](int /*position*/, Complex<Real> a, Complex<Real> b) {
    AddProduct(total.re, a.re, b.re);
    if constexpr (Element<kType>::kComplex) {
      AddProduct(total.re, -sign * a.im, b.im);
      AddProduct(total.im, a.re, b.im);
      AddProduct(total.im, sign * a.im, b.re);
    }
  });
  if constexpr (Element<kType>::kComplex) {
    return total;
  } else {
    return total.re;
  }
}

template <bool kSmallest, DType kType, typename Real = typename Element<kType>::Real>
BLASD_DEVICE Extreme<Real> FindExtremeValue(const TinyItem<kType>& item,
                                            const TinyItem<kType>& /*range*/) {
  ExtremeValue<kSmallest, Real> best;
  item.ForEachElement([&](int position, Complex<Real> x) { best.Add(position, x.re); });
  return {best.rank(), best.first};
}

}  // namespace blasd::kernels
