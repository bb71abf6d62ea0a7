#include "kernels/cpu/reductions.h"

#include <algorithm>

// Highway compiles the rest of this file once for each target. Scalable vectors cannot be members.
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/reductions.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/cpu/sums_inl.h"

HWY_BEFORE_NAMESPACE();
namespace blasd::kernels::cpu::HWY_NAMESPACE {
namespace {

template <typename D, typename T>
HWY_INLINE auto LoadBits(D d, const T* x) {
  return hn::BitCast(d, hn::LoadU(hn::Rebind<T, D>(), x));
}

// Magnitudes never have the top bit, so the signed comparisons that every target has will do.
template <typename D, typename Real>
HWY_INLINE auto LoadMagnitudes(D d, const Real* x) {
  return hn::BitCast(d, hn::Abs(hn::LoadU(hn::Rebind<Real, D>(), x)));
}

template <typename Real>
struct BoundsLoop {
  const Real* x;
  int n;
  Lookahead ahead;

  template <typename D>
  HWY_INLINE Bounds<Real> operator()(D d) const {
    const auto lanes = static_cast<int>(hn::Lanes(d));
    auto smallest = LoadMagnitudes(d, x + n - lanes);
    auto largest = smallest;
    int i = 0;
    for (; i + 2 * lanes <= n; i += 2 * lanes) {
      ahead.Fetch(x + i);
      ahead.Fetch(x + i + lanes);
      const auto a = LoadMagnitudes(d, x + i);
      const auto b = LoadMagnitudes(d, x + i + lanes);
      smallest = hn::Min(smallest, hn::Min(a, b));
      largest = hn::Max(largest, hn::Max(a, b));
    }
    const auto rest = LoadMagnitudes(d, x + std::min(i, n - lanes));
    return {static_cast<Bits<Real>>(hn::GetLane(hn::MinOfLanes(d, hn::Min(smallest, rest)))),
            static_cast<Bits<Real>>(hn::GetLane(hn::MaxOfLanes(d, hn::Max(largest, rest))))};
  }
};

template <typename Real>
void FindBounds(const Matrix<Real>& x, Bounds<Real>* of_lines) {
  for (int line = 0; line < x.lines; ++line) {
    of_lines[line] = WithVectorsThatFit<hwy::MakeSigned<Real>>(
        x.width, BoundsLoop<Real>{x.line(line), x.width, x.ahead});
  }
}

template <typename T>
struct FindLoop {
  const T* x;
  int n;
  hwy::MakeUnsigned<T> mask;
  hwy::MakeUnsigned<T> sought;

  template <typename D>
  HWY_INLINE auto Matches(D d, int i) const {
    return hn::Eq(hn::And(LoadBits(d, x + i), hn::Set(d, mask)), hn::Set(d, sought));
  }

  template <typename D>
  HWY_INLINE int operator()(D d) const {
    const auto lanes = static_cast<int>(hn::Lanes(d));
    int i = 0;
    for (; i + 4 * lanes < n; i += 4 * lanes) {
      const auto front = hn::Or(Matches(d, i), Matches(d, i + lanes));
      const auto back = hn::Or(Matches(d, i + 2 * lanes), Matches(d, i + 3 * lanes));
      if (!hn::AllFalse(d, hn::Or(front, back))) break;
    }
    // No branch picks among the last four, since it could not be predicted.
    auto first = hn::Set(d, n);
    for (const int end = std::min(i + 4 * lanes, n); i < end; i += lanes) {
      const int at = std::min(i, n - lanes);
      const auto places = hn::Add(hn::Iota(d, 0), hn::Set(d, at));
      first = hn::Min(first, hn::IfThenElse(Matches(d, at), places, first));
    }
    return static_cast<int>(hn::GetLane(hn::MinOfLanes(d, first)));
  }
};

template <typename Real>
int FindMagnitude(const Real* x, int n, Bits<Real> magnitude) {
  return WithVectorsThatFit<Bits<Real>>(
      n, FindLoop<Real>{x, n, NativeFormat<Real>::kMagnitude, magnitude});
}

template <typename T>
void FindLargestAlongLines(const Matrix<T>& matrix, T* largest, T* places) {
  const Matrix<T> x = matrix;
  for (int line = 0; line < x.lines; ++line) {
    T best = 0;
    for (int i = 0; i < x.width; ++i) best = std::max(best, x.line(line)[i]);
    largest[line] = best;
    places[line] = WithVectorsThatFit<T>(x.width, FindLoop<T>{x.line(line), x.width, ~T{0}, best});
  }
}

// Finds the bits under `mask` that are the largest signed number once those in `flip` are flipped.
template <typename T>
struct ColumnExtremesLoop {
  using Unsigned = hwy::MakeUnsigned<T>;
  using Signed = hwy::MakeSigned<T>;

  Matrix<T> x;
  Unsigned mask;
  Unsigned flip;
  Unsigned* found;
  Unsigned* places;

  template <typename D>
  HWY_INLINE void operator()(D d) const {
    const auto lanes = static_cast<int>(hn::Lanes(d));
    const auto masks = hn::Set(d, static_cast<Signed>(mask));
    const auto flips = hn::Set(d, static_cast<Signed>(flip));
    for (int next = 0; next < x.width; next += lanes) {
      const int i = std::min(next, x.width - lanes);
      auto best = hn::Set(d, hwy::LimitsMin<Signed>());
      auto place = hn::Zero(d);
      for (int line = 0; line < x.lines; ++line) {
        const auto key = hn::Xor(hn::And(LoadBits(d, x.line(line) + i), masks), flips);
        place = hn::IfThenElse(hn::Gt(key, best), hn::Set(d, line), place);
        best = hn::Max(best, key);
      }
      hn::StoreU(hn::Xor(best, flips), d, reinterpret_cast<Signed*>(found + i));
      hn::StoreU(place, d, reinterpret_cast<Signed*>(places + i));
    }
  }
};

template <typename T>
void FindLargestDownColumns(const Matrix<T>& x, T* largest, T* places) {
  constexpr T kTopBit = ~(~T{0} >> 1);
  WithVectorsThatFit<hwy::MakeSigned<T>>(x.width,
                                         ColumnExtremesLoop<T>{x, ~T{0}, kTopBit, largest, places});
}

template <typename Real>
void FindColumnMagnitudes(const Matrix<Real>& x, bool smallest, Bits<Real>* found,
                          Bits<Real>* places) {
  const Bits<Real> flip = smallest ? ~Bits<Real>{0} : 0;
  WithVectorsThatFit<hwy::MakeSigned<Real>>(
      x.width, ColumnExtremesLoop<Real>{x, NativeFormat<Real>::kMagnitude, flip, found, places});
}

template <typename Real>
Reductions<Real> MakeReductions() {
  using Along = Sums<Real, true>;
  using Down = Sums<Real, false>;
  return {hwy::TargetName(HWY_TARGET),
          {Along::OfSquares, Along::OfMagnitudes, Along::OfElements, Along::OfComplexElements,
           Along::OfProducts, Along::OfComplexProducts, FindLargestAlongLines},
          {Down::OfSquares, Down::OfMagnitudes, Down::OfElements, Down::OfComplexElements,
           Down::OfProducts, Down::OfComplexProducts, FindLargestDownColumns},
          FindBounds<Real>,
          FindColumnMagnitudes<Real>,
          FindMagnitude<Real>};
}

}  // namespace

Reductions<float> F32Reductions() { return MakeReductions<float>(); }
Reductions<double> F64Reductions() { return MakeReductions<double>(); }

}  // namespace blasd::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace blasd::kernels::cpu {

HWY_EXPORT(F32Reductions);
HWY_EXPORT(F64Reductions);

template <>
const Reductions<float>& Reductions<float>::Get() {
  static const Reductions kLoops = HWY_DYNAMIC_DISPATCH(F32Reductions)();
  return kLoops;
}

template <>
const Reductions<double>& Reductions<double>::Get() {
  static const Reductions kLoops = HWY_DYNAMIC_DISPATCH(F64Reductions)();
  return kLoops;
}

}  // namespace blasd::kernels::cpu
#endif
