#include "kernels/cpu/maps.h"

#include <array>
#include <cmath>

#include "kernels/state.h"
#include "kernels/write.h"

// Highway compiles the rest of this file once for each target, and the compiler vectorises it. So
// the arithmetic is the very code that a GPU runs.
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/maps.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace blasd::kernels::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Calls `body(i)` for each i below n, while it fetches ahead in `arrays`. No call may depend on
// another.
template <typename Body, typename T, typename... More>
HWY_INLINE void Stream(int n, Body body, Lookahead ahead, const T* array, const More*... more) {
  constexpr int kPerLine = kCacheLineBytes / sizeof(T);
  constexpr int kStride = 4 * kPerLine;
  int64_t i = 0;
  for (; i + kStride <= n; i += kStride) {
    for (int64_t at = i; at < i + kStride; at += kPerLine)
      (ahead.Fetch(array + at), ..., ahead.Fetch(more + at));
#pragma omp simd
    for (int64_t at = 0; at < kStride; ++at) body(i + at);
  }
#pragma omp simd
  for (int64_t at = i; at < n; ++at) body(at);
}

template <typename Real, int kParts>
struct Elements {
  using F = NativeFormat<Real>;
  using Bits = typename F::Bits;

  static HWY_INLINE Bits KeyAt(const Real* parts) {
    if constexpr (kParts == 1) return Extreme<Real>::KeyOf(parts[0]);
    return Extreme<Real>::KeyOf(Complex<Real>{parts[0], parts[kParts - 1]});
  }

  template <typename RankOf>
  static HWY_INLINE void RankWith(Matrix<Real> x, Bits* HWY_RESTRICT ranks, RankOf rank_of) {
    const int64_t n = x.width / kParts;
    for (int line = 0; line < x.lines; ++line, ranks += n) {
      const auto* from = reinterpret_cast<const std::array<Real, kParts>*>(x.line(line));
      Stream(
          n, [=](int64_t i) { ranks[i] = rank_of(from[i].data()); }, x.ahead, from);
    }
  }

  template <bool kSmallest>
  static void RankFor(const Matrix<Real>& x, bool by_value, Bits* ranks) {
    using Ranks = Extreme<Real>;
    if (kParts == 1 && by_value) {
      RankWith(x, ranks, [](const Real* parts) { return Ranks::RankOfValue(kSmallest, *parts); });
    } else {
      RankWith(x, ranks,
               [](const Real* parts) { return Ranks::RankOfKey(kSmallest, KeyAt(parts)); });
    }
  }

  static void Rank(const Matrix<Real>& x, Op op, Bits* ranks) {
    (SeeksSmallest(op) ? RankFor<true> : RankFor<false>)(x.Joined(), SeeksByValue(op), ranks);
  }

  static int Mark(const Matrix<Real>& matrix, Class<Bits> wanted, Real* HWY_RESTRICT marks) {
    const Matrix<Real> x = matrix.Joined();
    const int64_t n = x.width / kParts;
    const Bits range = wanted.high - wanted.low;
    const Bits either = wanted.either_part ? 1 : 0;
    Bits count = 0;
    for (int line = 0; line < x.lines; ++line, marks += n) {
      for (int64_t i = 0; i < n; ++i) {
        const Bits a = F::Narrow(x.line(line)[i * kParts]) & F::kMagnitude;
        const Bits b = F::Narrow(x.line(line)[i * kParts + kParts - 1]) & F::kMagnitude;
        Bits mark = Greatest(a, b) - wanted.low <= range ? 1 : 0;
        if constexpr (kParts == 2) mark |= Least(a, b) - wanted.low <= range ? either : 0;
        marks[i] = mark != 0 ? 1 : 0;
        count += mark;
      }
    }
    return static_cast<int>(count);
  }

  static ClassCounts CountSmall(const Matrix<Real>& matrix, Bits min_normal) {
    const Matrix<Real> x = matrix.Joined();
    Bits zero = 0;
    Bits subnormal = 0;
    for (int line = 0; line < x.lines; ++line) {
      for (int64_t i = 0; i < x.width; i += kParts) {
        const Bits a = F::Narrow(x.line(line)[i]) & F::kMagnitude;
        const Bits b = F::Narrow(x.line(line)[i + kParts - 1]) & F::kMagnitude;
        zero += (a | b) == 0 ? 1 : 0;
        subnormal += Least<Bits>(a - 1, b - 1) < min_normal - 1 ? 1 : 0;
      }
    }
    return {.zero = static_cast<int>(zero), .subnormal = static_cast<int>(subnormal)};
  }
};

template <typename Real>
void Write(Op op, Real alpha, const Matrix<Real>& x, const Matrix<Real>& y) {
  const int n = y.width;
  for (int line = 0; line < y.lines; ++line) {
    Real* to = y.line(line);
    const Real* from = x.line(line);
    if (op == Op::kScal) {
      Stream(
          n, [=](int64_t i) { to[i] *= alpha; }, y.ahead, to);
    } else if (op == Op::kAxpy) {
      Stream(
          n, [=](int64_t i) { to[i] = std::fma(alpha, from[i], to[i]); }, y.ahead, to, from);
    } else {
      Stream(
          n, [=](int64_t i) { to[i] = from[i]; }, y.ahead, to, from);
    }
  }
}

template <typename Real, Op kOp>
int64_t WriteNormals(Real alpha, const Real* x, Real* y, int64_t n) {
  using F = NativeFormat<Real>;
  constexpr int kVectors = 4;
  const hn::ScalableTag<Real> d;
  const hn::RebindToSigned<decltype(d)> di;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const auto alphas = hn::Set(d, alpha);
  // One more than an exponent of all zeros, or of all ones, has no bit set but its lowest.
  const auto one = hn::Set(di, F::kMinNormal);
  const auto upper = hn::Set(di, F::kInfinity - F::kMinNormal);
  int64_t i = 0;
  for (; i + kVectors * lanes <= n; i += kVectors * lanes) {
    hn::Vec<decltype(d)> results[kVectors];
    auto least = upper;
    for (int k = 0; k < kVectors; ++k) {
      const int64_t at = i + k * lanes;
      Lookahead().Fetch(y + at);
      if constexpr (kOp != Op::kScal) Lookahead().Fetch(x + at);
      const auto from = hn::LoadU(d, (kOp == Op::kScal ? y : x) + at);
      const auto old = kOp == Op::kAxpy ? hn::LoadU(d, y + at) : from;
      results[k] = kOp == Op::kCopy   ? from
                   : kOp == Op::kScal ? hn::Mul(alphas, from)
                                      : hn::MulAdd(alphas, from, old);
      for (const auto seen : {from, old, results[k]}) {
        least = hn::Min(least, hn::And(hn::Add(hn::BitCast(di, seen), one), upper));
      }
    }
    if (!hn::AllFalse(di, hn::Eq(least, hn::Zero(di)))) break;
    for (int k = 0; k < kVectors; ++k) hn::StoreU(results[k], d, y + i + k * lanes);
  }
  return i;
}

template <typename Real>
int64_t WriteWhileNormal(Op op, Real alpha, const Real* x, Real* y, int64_t n) {
  if (op == Op::kScal) return WriteNormals<Real, Op::kScal>(alpha, x, y, n);
  if (op == Op::kCopy) return WriteNormals<Real, Op::kCopy>(alpha, x, y, n);
  // Elsewhere Highway's MulAdd rounds twice.
  constexpr bool kFuses =
      HWY_ARCH_ARM_A64 ? HWY_TARGET == HWY_NEON : HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2;
  return kFuses ? WriteNormals<Real, Op::kAxpy>(alpha, x, y, n) : 0;
}

template <typename Real>
void WriteComplex(Op op, Complex<Real> alpha, const Matrix<Real>& x, const Matrix<Real>& y) {
  const int n = y.width / 2;
  for (int line = 0; line < y.lines; ++line) {
    auto* to = reinterpret_cast<Complex<Real>*>(y.line(line));
    if (op == Op::kScal) {
      Stream(
          n, [=](int64_t i) { to[i] = Times(alpha, to[i]); }, y.ahead, to);
    } else {
      const auto* from = reinterpret_cast<const Complex<Real>*>(x.line(line));
      Stream(
          n, [=](int64_t i) { to[i] = TimesPlus(alpha, from[i], to[i]); }, y.ahead, to, from);
    }
  }
}

template <typename Real>
void WriteColumns(Op op, const Real* HWY_RESTRICT alphas, const Matrix<Real>& x,
                  const Matrix<Real>& y) {
  const int n = y.width;
  for (int line = 0; line < y.lines; ++line) {
    Real* to = y.line(line);
    if (op == Op::kScal) {
      for (int i = 0; i < n; ++i) {
        if (alphas[i] != 1) to[i] *= alphas[i];
      }
    } else {
      const Real* from = x.line(line);
      for (int i = 0; i < n; ++i) {
        if (alphas[i] != 0) to[i] = std::fma(alphas[i], from[i], to[i]);
      }
    }
  }
}

template <typename Real>
std::array<Maps<Real>, 2> MakeMaps() {
  const Maps<Real> real = {Elements<Real, 1>::Rank,
                           Elements<Real, 1>::Mark,
                           Elements<Real, 1>::CountSmall,
                           Write<Real>,
                           WriteWhileNormal<Real>,
                           WriteComplex<Real>,
                           WriteColumns<Real>};
  Maps<Real> complex = real;
  complex.rank = Elements<Real, 2>::Rank;
  complex.mark = Elements<Real, 2>::Mark;
  complex.count_small = Elements<Real, 2>::CountSmall;
  return {real, complex};
}

// By the processor's own instruction, which would change a signalling NaN. Gives how many it did:
// those in whole vectors, or none if any of them is not finite.
int WidenFiniteF16(const uint16_t* from, int n, float* to) {
  const hn::ScalableTag<float> d;
  const hn::Rebind<int16_t, decltype(d)> halves;
  const auto lanes = static_cast<int>(hn::Lanes(d));
  const auto exponent = hn::Set(halves, F16Format::kInfinity);
  auto largest = hn::Zero(halves);
  int i = 0;
  for (; i + lanes <= n; i += lanes) {
    Lookahead().Fetch(from + i);
    const auto bits = hn::LoadU(halves, reinterpret_cast<const int16_t*>(from + i));
    largest = hn::Max(largest, hn::And(bits, exponent));
    hn::StoreU(hn::PromoteTo(d, hn::BitCast(hn::Rebind<hwy::float16_t, decltype(d)>(), bits)), d,
               to + i);
  }
  return hn::AllTrue(halves, hn::Lt(largest, exponent)) ? i : 0;
}

template <typename F>
void Widen(const Matrix<uint16_t>& matrix, float* HWY_RESTRICT to) {
  const Matrix<uint16_t> from = matrix.Joined();
  for (int line = 0; line < from.lines; ++line, to += from.width) {
    const uint16_t* bits = from.line(line);
    const int done = std::is_same_v<F, F16Format> ? WidenFiniteF16(bits, from.width, to) : 0;
    Stream(
        from.width - done, [=](int64_t i) { to[done + i] = F::Widen(bits[done + i]); }, from.ahead,
        bits + done);
  }
}

template <typename F>
void Narrow(const float* HWY_RESTRICT from, const Matrix<uint16_t>& matrix) {
  const Matrix<uint16_t> to = matrix.Joined();
  for (int line = 0; line < to.lines; ++line, from += to.width) {
    for (int i = 0; i < to.width; ++i) to.line(line)[i] = F::Narrow(from[i]);
  }
}

}  // namespace

std::array<Maps<float>, 2> F32Maps() { return MakeMaps<float>(); }
std::array<Maps<double>, 2> F64Maps() { return MakeMaps<double>(); }

std::array<Conversions, 2> MakeConversions() {
  return {{{Widen<F16Format>, Narrow<F16Format>}, {Widen<Bf16Format>, Narrow<Bf16Format>}}};
}

}  // namespace blasd::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace blasd::kernels::cpu {

HWY_EXPORT(F32Maps);
HWY_EXPORT(F64Maps);
HWY_EXPORT(MakeConversions);

template <>
const Maps<float>& Maps<float>::Get(bool complex) {
  static const std::array kLoops = HWY_DYNAMIC_DISPATCH(F32Maps)();
  return kLoops[complex ? 1 : 0];
}

template <>
const Maps<double>& Maps<double>::Get(bool complex) {
  static const std::array kLoops = HWY_DYNAMIC_DISPATCH(F64Maps)();
  return kLoops[complex ? 1 : 0];
}

const Conversions& Conversions::Get(DType type) {
  static const std::array kLoops = HWY_DYNAMIC_DISPATCH(MakeConversions)();
  return kLoops[type == DType::kF16 ? 0 : 1];
}

}  // namespace blasd::kernels::cpu
#endif
