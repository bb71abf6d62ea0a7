// Parts of elements in SIMD vectors. It is included once for each target.
#if defined(BLASD_KERNELS_CPU_VECTORS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef BLASD_KERNELS_CPU_VECTORS_INL_H_
#undef BLASD_KERNELS_CPU_VECTORS_INL_H_
#else
#define BLASD_KERNELS_CPU_VECTORS_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "kernels/cpu/lookahead.h"
#include "kernels/element.h"

HWY_BEFORE_NAMESPACE();
namespace blasd::kernels::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
inline constexpr int kLanes = hn::MaxLanes(hn::ScalableTag<T>());

// Whether the processor itself converts f16 and fuses a multiply-add. Where it does not, Highway's
// substitutes round differently, so those are done a lane at a time.
inline constexpr bool kHasF16AndFma = HWY_NATIVE_FMA && (HWY_ARCH_X86 || HWY_ARCH_ARM_A64);

// Gives the vector of `work`'s results for each lane of the arguments.
template <typename D, typename Work, typename... V>
HWY_INLINE hn::Vec<D> ByLanes(D d, Work work, V... arguments) {
  hn::TFromD<D> results[hn::MaxLanes(d)];
  const auto lane_of = [](auto vector, size_t lane) {
    const hn::DFromV<decltype(vector)> from;
    hn::TFromD<decltype(from)> lanes[hn::MaxLanes(from)];
    hn::StoreU(vector, from, lanes);
    return lanes[lane];
  };
  for (size_t i = 0; i < hn::MaxLanes(d); ++i) results[i] = work(lane_of(arguments, i)...);
  return hn::LoadU(d, results);
}

template <typename V>
HWY_INLINE V Fma(V a, V b, V c) {
  if constexpr (kHasF16AndFma) {
    return hn::MulAdd(a, b, c);
  } else {
    return ByLanes(
        hn::DFromV<V>(), [](auto x, auto y, auto z) { return std::fma(x, y, z); }, a, b, c);
  }
}

// From the bits of format F to its working precision.
template <typename F, typename V>
HWY_INLINE auto Widen(V bits) {
  using D = hn::DFromV<V>;
  const hn::Rebind<typename F::Real, D> d;
  if constexpr (std::is_base_of_v<Bf16Format, F>) {
    return hn::BitCast(d, hn::ShiftLeft<16>(hn::PromoteTo(hn::Rebind<uint32_t, D>(), bits)));
  } else if constexpr (!std::is_base_of_v<F16Format, F>) {
    return hn::BitCast(d, bits);
  } else if constexpr (kHasF16AndFma) {
    return hn::PromoteTo(d, hn::BitCast(hn::Rebind<hwy::float16_t, D>(), bits));
  } else {
    return ByLanes(d, F::Widen, bits);
  }
}

// As many of the top bits of each lane as `Bits` has. They make one vector.
template <typename Bits, typename V, size_t kVectors>
HWY_INLINE auto HighBits(const V (&vectors)[kVectors]) {
  const hn::ScalableTag<Bits> d;
  if constexpr (sizeof(Bits) == sizeof(hn::TFromV<V>)) {
    return hn::BitCast(d, vectors[0]);
  } else if constexpr (kVectors == 1) {
    return ByLanes(
        d, [](float real) { return BitCast<uint32_t>(real) >> 16; }, vectors[0]);
  } else {
    // Calls that a target with one lane does not declare are unqualified.
    return ConcatOdd(d, hn::BitCast(d, vectors[1]), hn::BitCast(d, vectors[0]));
  }
}

// From the working precision to one vector of the bits of format F, to nearest even. A NaN must
// have come from numbers of that format, so that it has no low bits that could carry.
template <typename F, typename V, size_t kVectors>
HWY_INLINE auto Narrow(const V (&reals)[kVectors]) {
  using Bits = typename F::Bits;
  const hn::ScalableTag<Bits> d;
  if constexpr (sizeof(Bits) > 2) {
    return hn::BitCast(d, reals[0]);
  } else if constexpr (kVectors == 1) {
    return ByLanes(d, F::Narrow, reals[0]);
  } else if constexpr (std::is_base_of_v<Bf16Format, F>) {
    const auto high = HighBits<Bits>(reals);
    const auto low = ConcatEven(d, hn::BitCast(d, reals[1]), hn::BitCast(d, reals[0]));
    // An odd result makes a tie into more than a half.
    const auto up = hn::Gt(hn::OrAnd(low, high, hn::Set(d, 1)), hn::Set(d, 0x8000));
    return hn::IfThenElse(up, hn::Add(high, hn::Set(d, 1)), high);
  } else if constexpr (kHasF16AndFma) {
    const hn::Half<decltype(d)> half;
    const hn::Rebind<hwy::float16_t, decltype(half)> f16;
    return Combine(d, hn::BitCast(half, hn::DemoteTo(f16, reals[1])),
                   hn::BitCast(half, hn::DemoteTo(f16, reals[0])));
  } else {
    const hn::Half<decltype(d)> half;
    return Combine(d, ByLanes(half, F::Narrow, reals[1]), ByLanes(half, F::Narrow, reals[0]));
  }
}

// Magnitudes never have the top bit, so the signed comparisons that every target has will do.
template <typename Bits>
using SignedTag = hn::ScalableTag<hwy::MakeSigned<Bits>>;

template <typename V>
HWY_INLINE auto Magnitudes(V bits) {
  const hn::RebindToSigned<hn::DFromV<V>> d;
  return hn::And(hn::BitCast(d, bits), hn::Set(d, hwy::LimitsMax<hn::TFromD<decltype(d)>>()));
}

// Calls `body(i)` for each i below n, in a loop that the compiler vectorises. No call may depend on
// another.
template <typename Body>
HWY_INLINE void ForEachIndex(int n, Body body) {
#pragma omp simd
  for (int64_t i = 0; i < n; ++i) body(i);
}

// The same for a loop over a tile's elements of type T, which fetches ahead.
template <typename T, typename Ahead, typename Body>
HWY_INLINE void Stream(int n, Ahead& ahead, Body body) {
  constexpr int kPerLine = kCacheLineBytes / sizeof(T);
  constexpr int kStride = 4 * kPerLine;
  int i = 0;
  for (; i + kStride <= n; i += kStride) {
    for (int at = 0; at < kStride; at += kPerLine) ahead.Fetch();
    ForEachIndex(kStride, [&](int64_t at) { body(i + at); });
  }
  for (int at = i; at < n; at += kPerLine) ahead.Fetch();
  ForEachIndex(n - i, [&](int64_t at) { body(i + at); });
}

}  // namespace blasd::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
