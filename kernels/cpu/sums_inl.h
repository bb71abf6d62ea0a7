// The sums of reductions.cc, which includes this once for each SIMD target.

#include <hwy/highway.h>

#include <algorithm>
#include <array>

#include "kernels/cpu/reductions.h"

HWY_BEFORE_NAMESPACE();
namespace blasd::kernels::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr int kChain = CompensatedSum::kChain;

template <typename Real>
using Bits = typename Reductions<Real>::Bits;
template <typename Real>
using Bounds = typename Reductions<Real>::Bounds;

// The loops along a line take its last vector from its very end, overlapping the one before. So a
// line that is shorter than a vector has to be taken one number at a time.
template <typename T, typename Loop>
HWY_INLINE auto WithVectorsThatFit(int n, const Loop& loop) {
  const hn::ScalableTag<T> d;
  return n >= static_cast<int>(hn::Lanes(d)) ? loop(d) : loop(hn::CappedTag<T, 1>());
}

template <typename Real>
using Operand = typename Reductions<Real>::Operand;

// Loads an operand's parts as f64, and keeps their bounds.
template <typename Real, typename D>
class Reader {
 public:
  HWY_INLINE Reader()
      : smallest_(hn::Set(DBits(), hwy::LimitsMax<Signed>())), largest_(hn::Zero(DBits())) {}

  HWY_INLINE hn::Vec<D> Load(const Real* x) { return Take(hn::LoadU(DReal(), x)); }

  HWY_INLINE void LoadComplex(const Real* x, hn::Vec<D>& re, hn::Vec<D>& im) {
    hn::Vec<DReal> narrow_re;
    hn::Vec<DReal> narrow_im;
    hn::LoadInterleaved2(DReal(), x, narrow_re, narrow_im);
    re = Take(narrow_re);
    im = Take(narrow_im);
  }

  HWY_INLINE Bounds<Real> bounds() const {
    return {static_cast<Bits<Real>>(hn::GetLane(hn::MinOfLanes(DBits(), smallest_))),
            static_cast<Bits<Real>>(hn::GetLane(hn::MaxOfLanes(DBits(), largest_)))};
  }

 private:
  using Signed = hwy::MakeSigned<Real>;
  using DReal = hn::Rebind<Real, D>;
  using DBits = hn::Rebind<Signed, D>;

  HWY_INLINE hn::Vec<D> Take(hn::Vec<DReal> parts) {
    const auto magnitudes = hn::BitCast(DBits(), hn::Abs(parts));
    smallest_ = hn::Min(smallest_, magnitudes);
    largest_ = hn::Max(largest_, magnitudes);
    if constexpr (sizeof(Real) == 8) {
      return parts;
    } else {
      return hn::PromoteTo(D(), parts);
    }
  }

  hn::Vec<DBits> smallest_;
  hn::Vec<DBits> largest_;
};

enum class Term : uint8_t {
  kSquare,
  kMagnitude,
  kElement,
  kComplexElement,
  kProduct,
  kComplexProduct
};

constexpr int PartsOf(Term term) {
  return term == Term::kComplexElement || term == Term::kComplexProduct ? 2 : 1;
}

// What a sum is of, and where it goes. Only a complex one has a second destination.
template <typename Real>
struct Sum {
  Matrix<Real> x;
  Bounds<Real>* x_bounds;
  SumOf<Real>* to[2];
  const double* scales = nullptr;
  Matrix<Real> y = {};
  Bounds<Real>* y_bounds = nullptr;
  double sign = 1;
};

// A running sum in each lane, of one line or of neighbouring columns.
template <typename Real, Term kTerm, bool kAlongLines, typename D>
class Lanes {
 public:
  static constexpr bool kPaired = kTerm == Term::kProduct || kTerm == Term::kComplexProduct;
  static constexpr int kParts = PartsOf(kTerm);
  static constexpr int kLinks = kChain / kParts;
  static constexpr int kCount = hn::MaxLanes(D());

  HWY_INLINE explicit Lanes(const Sum<Real>& sum) : sum_(sum) { Clear(); }

  HWY_INLINE void Clear() {
    for (int p = 0; p < kParts; ++p) chains_[p] = sums_[p] = errors_[p] = hn::Zero(D());
  }

  HWY_INLINE void FetchAhead(int line, int64_t element, Lookahead ahead) const {
    ahead.Fetch(sum_.x.line(line) + element * kParts);
    if constexpr (kPaired) ahead.Fetch(sum_.y.line(line) + element * kParts);
  }

  // Adds to the chain the terms of a line from `element` on.
  HWY_INLINE void Link(int line, int64_t element) {
    const Real* x = sum_.x.line(line) + element * kParts;
    if constexpr (kTerm == Term::kComplexProduct) {
      hn::Vec<D> a, b, c, d;
      x_.LoadComplex(x, a, b);
      y_.LoadComplex(sum_.y.line(line) + element * kParts, c, d);
      b = hn::Mul(b, hn::Set(D(), sum_.sign));
      chains_[0] = hn::NegMulAdd(b, d, hn::MulAdd(a, c, chains_[0]));
      chains_[1] = hn::MulAdd(b, c, hn::MulAdd(a, d, chains_[1]));
    } else if constexpr (kTerm == Term::kProduct) {
      chains_[0] = hn::MulAdd(x_.Load(x), y_.Load(sum_.y.line(line) + element), chains_[0]);
    } else if constexpr (kTerm == Term::kComplexElement) {
      hn::Vec<D> re, im;
      x_.LoadComplex(x, re, im);
      chains_[0] = hn::Add(re, chains_[0]);
      chains_[1] = hn::Add(im, chains_[1]);
    } else if constexpr (kTerm == Term::kElement) {
      chains_[0] = hn::Add(x_.Load(x), chains_[0]);
    } else if constexpr (kTerm == Term::kMagnitude) {
      chains_[0] = hn::Add(hn::Abs(x_.Load(x)), chains_[0]);
    } else {
      auto value = x_.Load(x);
      if constexpr (sizeof(Real) == 8) {
        value = hn::Mul(value, kAlongLines ? hn::Set(D(), sum_.scales[line])
                                           : hn::LoadU(D(), sum_.scales + element));
      }
      chains_[0] = hn::MulAdd(value, value, chains_[0]);
    }
  }

  HWY_INLINE void DropFirst(int lanes) {
    for (auto& chain : chains_) chain = hn::IfThenZeroElse(hn::FirstN(D(), lanes), chain);
  }

  // SumOf<Real>::Merge, in each lane.
  HWY_INLINE void EndChain() {
    for (int p = 0; p < kParts; ++p) {
      const auto total = hn::Add(sums_[p], chains_[p]);
      if constexpr (sizeof(Real) == 8) {
        const auto part = hn::Sub(total, sums_[p]);
        const auto error =
            hn::Add(hn::Sub(sums_[p], hn::Sub(total, part)), hn::Sub(chains_[p], part));
        errors_[p] = hn::Add(errors_[p], error);
      }
      sums_[p] = total;
      chains_[p] = hn::Zero(D());
    }
  }

  HWY_INLINE void Store(int p, SumOf<Real>* to) const {
    if constexpr (sizeof(Real) == 8) {
      hn::StoreInterleaved2(sums_[p], errors_[p], D(), &to->sum);
    } else {
      hn::StoreU(sums_[p], D(), &to->sum);
    }
  }

  HWY_INLINE SumOf<Real> Total(int p) const {
    if constexpr (sizeof(Real) == 4) {
      return {hn::GetLane(hn::SumOfLanes(D(), sums_[p]))};
    } else {
      std::array<CompensatedSum, kCount> spilled;
      Store(p, spilled.data());
      for (int half = kCount / 2; half > 0; half /= 2) {
        for (int lane = 0; lane < half; ++lane) spilled[lane].Merge(spilled[lane + half]);
      }
      return spilled[0];
    }
  }

  HWY_INLINE void StoreBounds(int index) const {
    sum_.x_bounds[index] = x_.bounds();
    if constexpr (kPaired) sum_.y_bounds[index] = y_.bounds();
  }

 private:
  const Sum<Real>& sum_;
  Reader<Real, D> x_;
  Reader<Real, D> y_;
  hn::Vec<D> chains_[kParts];
  hn::Vec<D> sums_[kParts];
  hn::Vec<D> errors_[kParts];
};

template <typename Real, Term kTerm, bool kAlongLines>
struct SumLoop {
  Sum<Real> sum;
  int n;  // The elements in a line.

  template <typename D>
  HWY_INLINE void operator()(D /*d*/) const {
    using L = Lanes<Real, kTerm, kAlongLines, D>;
    if constexpr (kAlongLines) {
      for (int line = 0; line < sum.x.lines; ++line) AlongLine<L>(line);
    } else {
      DownColumns<L>();
    }
  }

  template <typename L>
  HWY_INLINE void AlongLine(int line) const {
    constexpr int kStride = L::kLinks * L::kCount;
    constexpr int kPerCacheLine = kCacheLineBytes / sizeof(Real) / L::kParts;
    L lanes(sum);
    int i = 0;
    for (; i + kStride <= n; i += kStride) {
      for (int at = 0; at < kStride; at += kPerCacheLine)
        lanes.FetchAhead(line, i + at, sum.x.ahead);
      for (int at = 0; at < kStride; at += L::kCount) lanes.Link(line, i + at);
      lanes.EndChain();
    }
    if (i < n) {
      lanes.FetchAhead(line, i, sum.x.ahead);
      lanes.Link(line, n - L::kCount);
      lanes.DropFirst(L::kCount - n % L::kCount);
      for (; i + L::kCount <= n; i += L::kCount) lanes.Link(line, i);
      lanes.EndChain();
    }
    for (int p = 0; p < L::kParts; ++p) sum.to[p][line] = lanes.Total(p);
    lanes.StoreBounds(line);
  }

  // Each column's sum has the same bits in a vector of any width.
  template <typename L>
  HWY_INLINE void DownColumns() const {
    const int lines = sum.x.lines;
    const Lookahead next_tile(lines * sum.x.pitch * int64_t{sizeof(Real)});
    L lanes(sum);
    for (int next = 0; next < n; next += L::kCount) {
      const int i = std::min(next, n - L::kCount);
      lanes.Clear();
      for (int line = 0; line < lines;) {
        for (const int end = std::min(line + L::kLinks, lines); line < end; ++line) {
          lanes.FetchAhead(line, i, next_tile);
          lanes.Link(line, i);
        }
        lanes.EndChain();
      }
      for (int p = 0; p < L::kParts; ++p) lanes.Store(p, sum.to[p] + i);
    }
    lanes.StoreBounds(0);
  }
};

template <typename Real, bool kAlongLines>
struct Sums {
  using Out = SumOf<Real>*;

  template <Term kTerm>
  static HWY_INLINE void Of(const Sum<Real>& sum) {
    const int n = sum.x.width / PartsOf(kTerm);
    WithVectorsThatFit<double>(n, SumLoop<Real, kTerm, kAlongLines>{sum, n});
  }

  static void OfSquares(const Operand<Real>& x, const double* scales, Out to) {
    Of<Term::kSquare>({x.parts, x.bounds, {to}, scales});
  }
  static void OfMagnitudes(const Operand<Real>& x, Out to) {
    Of<Term::kMagnitude>({x.parts, x.bounds, {to}});
  }
  static void OfElements(const Operand<Real>& x, Out to) {
    Of<Term::kElement>({x.parts, x.bounds, {to}});
  }
  static void OfComplexElements(const Operand<Real>& x, Out re, Out im) {
    Of<Term::kComplexElement>({x.parts, x.bounds, {re, im}});
  }
  static void OfProducts(const Operand<Real>& x, const Operand<Real>& y, Out to) {
    Of<Term::kProduct>({x.parts, x.bounds, {to}, nullptr, y.parts, y.bounds});
  }
  static void OfComplexProducts(const Operand<Real>& x, const Operand<Real>& y, double sign, Out re,
                                Out im) {
    Of<Term::kComplexProduct>({x.parts, x.bounds, {re, im}, nullptr, y.parts, y.bounds, sign});
  }
};

}  // namespace blasd::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
