#include "kernels/cpu/simd.h"

#include <algorithm>
#include <array>
#include <cmath>

// Highway compiles the rest of this file once for each target.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace blasd::kernels::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <typename Real>
using Bits = typename Simd<Real>::Bits;

// Magnitudes never have the top bit, so the signed comparisons that every target has will do.
template <typename Real>
using Signed = hwy::MakeSigned<Real>;

template <typename D, typename Real>
HWY_INLINE auto LoadMagnitudes(D d, const Real* x) {
  return hn::BitCast(d, hn::Abs(hn::LoadU(hn::Rebind<Real, D>(), x)));
}

template <typename Real>
HWY_INLINE Bits<Real> MagnitudeOf(Real x) {
  return BitCast<Bits<Real>>(std::fabs(x));
}

template <typename Real>
typename Simd<Real>::Bounds FindBounds(const Real* x, size_t n) {
  const hn::ScalableTag<Signed<Real>> d;
  auto smallest = hn::Set(d, hwy::LimitsMax<Signed<Real>>());
  auto largest = hn::Zero(d);
  size_t i = 0;
  for (; i + hn::Lanes(d) <= n; i += hn::Lanes(d)) {
    smallest = hn::Min(smallest, LoadMagnitudes(d, x + i));
    largest = hn::Max(largest, LoadMagnitudes(d, x + i));
  }
  typename Simd<Real>::Bounds bounds = {
      static_cast<Bits<Real>>(hn::GetLane(hn::MinOfLanes(d, smallest))),
      static_cast<Bits<Real>>(hn::GetLane(hn::MaxOfLanes(d, largest)))};
  for (; i < n; ++i) {
    bounds = {std::min(bounds.smallest, MagnitudeOf(x[i])),
              std::max(bounds.largest, MagnitudeOf(x[i]))};
  }
  return bounds;
}

template <typename Real>
size_t CountAtLeast(const Real* x, size_t n, Bits<Real> floor) {
  const hn::ScalableTag<Signed<Real>> d;
  const auto limit = hn::Set(d, static_cast<Signed<Real>>(floor));
  size_t below = 0;
  size_t i = 0;
  for (; i + hn::Lanes(d) <= n; i += hn::Lanes(d)) {
    below += hn::CountTrue(d, hn::Lt(LoadMagnitudes(d, x + i), limit));
  }
  for (; i < n; ++i) below += MagnitudeOf(x[i]) < floor ? 1 : 0;
  return n - below;
}

template <typename Real>
size_t FindBetween(const Real* x, size_t n, Bits<Real> low, Bits<Real> high) {
  const hn::ScalableTag<Signed<Real>> d;
  const auto lows = hn::Set(d, static_cast<Signed<Real>>(low));
  const auto highs = hn::Set(d, static_cast<Signed<Real>>(high));
  size_t i = 0;
  for (; i + hn::Lanes(d) <= n; i += hn::Lanes(d)) {
    const auto magnitudes = LoadMagnitudes(d, x + i);
    if (!hn::AllTrue(d, hn::Or(hn::Lt(magnitudes, lows), hn::Gt(magnitudes, highs)))) break;
  }
  while (i < n && (MagnitudeOf(x[i]) < low || MagnitudeOf(x[i]) > high)) ++i;
  return i;
}

template <typename D>
HWY_INLINE auto LoadAsF64(D d, const float* x) {
  return hn::PromoteTo(d, hn::LoadU(hn::Rebind<float, D>(), x));
}

template <typename D>
HWY_INLINE auto LoadAsF64(D d, const double* x) {
  return hn::LoadU(d, x);
}

// A term's Add(d, i, sum) gives `sum` plus the terms from i on, one to a lane.
template <typename Real>
struct SquareTerm {
  const Real* x;
  double scale;

  template <typename D>
  HWY_INLINE hn::Vec<D> Add(D d, size_t i, hn::Vec<D> sum) const {
    auto value = LoadAsF64(d, x + i);
    if constexpr (sizeof(Real) == 8) value = hn::Mul(value, hn::Set(d, scale));
    return hn::MulAdd(value, value, sum);
  }
};

template <typename Real>
struct MagnitudeTerm {
  const Real* x;

  template <typename D>
  HWY_INLINE hn::Vec<D> Add(D d, size_t i, hn::Vec<D> sum) const {
    return hn::Add(hn::Abs(LoadAsF64(d, x + i)), sum);
  }
};

template <typename Real>
struct ProductTerm {
  const Real* x;
  const Real* y;

  template <typename D>
  HWY_INLINE hn::Vec<D> Add(D d, size_t i, hn::Vec<D> sum) const {
    return hn::MulAdd(LoadAsF64(d, x + i), LoadAsF64(d, y + i), sum);
  }
};

template <typename Real, typename Term>
HWY_INLINE SumOf<Real> SumTerms(const Term& term, size_t n) {
  constexpr bool kCompensate = sizeof(Real) == 8;
  const hn::ScalableTag<double> d;
  const size_t lanes = hn::Lanes(d);
  auto sums = hn::Zero(d);
  auto errors = hn::Zero(d);
  size_t i = 0;
  while (i + lanes <= n) {
    auto chain = hn::Zero(d);
    for (int link = 0; link < CompensatedSum::kChain && i + lanes <= n; ++link, i += lanes) {
      chain = term.Add(d, i, chain);
    }
    const auto total = hn::Add(sums, chain);
    if constexpr (kCompensate) {
      // CompensatedSum::Merge, in each lane.
      const auto part = hn::Sub(total, sums);
      errors = hn::Add(errors, hn::Add(hn::Sub(sums, hn::Sub(total, part)), hn::Sub(chain, part)));
    }
    sums = total;
  }

  SumOf<Real> result;
  if constexpr (kCompensate) {
    std::array<double, hn::MaxLanes(d)> spilled;
    hn::StoreU(sums, d, spilled.data());
    for (size_t lane = 0; lane < lanes; ++lane) result.Merge({spilled[lane]});
    result.error += hn::GetLane(hn::SumOfLanes(d, errors));
  } else {
    result.sum = hn::GetLane(hn::SumOfLanes(d, sums));
  }
  const hn::CappedTag<double, 1> one;
  for (; i < n; ++i) result.Merge({hn::GetLane(term.Add(one, i, hn::Zero(one)))});
  return result;
}

template <typename Real>
SumOf<Real> SumSquares(const Real* x, size_t n, double scale) {
  return SumTerms<Real>(SquareTerm<Real>{x, scale}, n);
}

template <typename Real>
SumOf<Real> SumMagnitudes(const Real* x, size_t n) {
  return SumTerms<Real>(MagnitudeTerm<Real>{x}, n);
}

template <typename Real>
SumOf<Real> SumProducts(const Real* x, const Real* y, size_t n) {
  return SumTerms<Real>(ProductTerm<Real>{x, y}, n);
}

template <typename Real>
void Scale(Real alpha, Real* x, size_t n) {
  const hn::ScalableTag<Real> d;
  size_t i = 0;
  for (; i + hn::Lanes(d) <= n; i += hn::Lanes(d)) {
    hn::StoreU(hn::Mul(hn::Set(d, alpha), hn::LoadU(d, x + i)), d, x + i);
  }
  for (; i < n; ++i) x[i] *= alpha;
}

// Not Highway's MulAdd, which rounds twice on a target with no FMA.
template <typename Real>
void Axpy(Real alpha, const Real* x, Real* y, size_t n) {
  for (size_t i = 0; i < n; ++i) y[i] = std::fma(alpha, x[i], y[i]);
}

template <typename Real>
Simd<Real> MakeSimd() {
  return {hwy::TargetName(HWY_TARGET), FindBounds<Real>, CountAtLeast<Real>,
          FindBetween<Real>,           SumSquares<Real>, SumMagnitudes<Real>,
          SumProducts<Real>,           Scale<Real>,      Axpy<Real>};
}

}  // namespace

Simd<float> MakeF32() { return MakeSimd<float>(); }
Simd<double> MakeF64() { return MakeSimd<double>(); }

}  // namespace blasd::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace blasd::kernels::cpu {

HWY_EXPORT(MakeF32);
HWY_EXPORT(MakeF64);

template <>
const Simd<float>& Simd<float>::Get() {
  static const Simd kSimd = HWY_DYNAMIC_DISPATCH(MakeF32)();
  return kSimd;
}

template <>
const Simd<double>& Simd<double>::Get() {
  static const Simd kSimd = HWY_DYNAMIC_DISPATCH(MakeF64)();
  return kSimd;
}

}  // namespace blasd::kernels::cpu
#endif
