// A stretch of one item, small enough to stay in cache, and what the steps of a pass do to it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <type_traits>
#include <vector>

#include "kernels/cpu/simd.h"
#include "kernels/element.h"
#include "kernels/partial.h"
#include "kernels/write.h"

namespace blasd::kernels::cpu {

// Its parts are contiguous and in the working precision. Where memory already has them so, the
// tile is that memory; otherwise it is a copy.
template <DType kType>
class Tile {
 public:
  using E = Element<kType>;
  using Real = typename E::Real;

  // Element i is at `address + i * inc`. Unless `read`, the content is left undefined.
  void Load(std::byte* address, int64_t inc, int n, bool read) {
    address_ = address;
    inc_ = inc;
    n_ = n;
    bounds_.reset();
    changed_ = false;
    if (IsInPlace()) {
      parts_ = reinterpret_cast<Real*>(address);
      return;
    }
    copy_.resize(std::max(copy_.size(), size()));
    parts_ = copy_.data();
    for (int i = 0; i < n && read; ++i) {
      for (int p = 0; p < E::kParts; ++p) parts_[i * E::kParts + p] = E::Widen(InMemory(i)[p]);
    }
  }

  void Store() const {
    if (!changed_ || IsInPlace()) return;
    for (int i = 0; i < n_; ++i) {
      for (int p = 0; p < E::kParts; ++p) InMemory(i)[p] = E::Narrow(parts_[i * E::kParts + p]);
    }
  }

  void Write(Op op, Number alpha, bool complex_alpha, const Tile& x) {
    if (n_ == 0 || ChangesNothing(op, alpha)) return;
    bounds_.reset();
    changed_ = true;
    if (op == Op::kCopy) {
      std::memmove(parts_, x.parts_, size() * sizeof(Real));
      return;
    }
    VisitAlpha<E>(alpha, complex_alpha, [&](auto factor, bool /*in_f64*/) {
      if constexpr (kNative && std::is_same_v<decltype(factor), Real>) {
        op == Op::kScal ? simd_.scale(factor, parts_, size())
                        : simd_.axpy(factor, x.parts_, parts_, size());
      } else {
        for (int i = 0; i < n_; ++i) {
          Set(i, op == Op::kScal ? Times(factor, Get(i)) : TimesPlus(factor, x.Get(i), Get(i)));
        }
      }
    });
  }

  Census TakeCensus() {
    Census census;
    const bool any_small = bounds().smallest < MinNormal();
    const bool any_nonfinite = bounds().largest >= F::kInfinity;
    if (E::kComplex && (any_small || any_nonfinite)) {
      for (int i = 0; i < n_; ++i) census.Add<F>(i, F::Narrow(Get(i).re), F::Narrow(Get(i).im));
      return census;
    }
    if (any_small) {
      const int nonzero = CountAtLeast(1);
      census.zero = n_ - nonzero;
      census.subnormal = nonzero - CountAtLeast(MinNormal());
    }
    if (any_nonfinite) {
      census.nan = CountAtLeast(F::kInfinity + 1);
      census.inf = CountAtLeast(F::kInfinity) - census.nan;
      census.first_nonfinite = FindBetween(F::kInfinity, F::kMagnitude);
    }
    return census;
  }

  // Each overload adds this tile, which starts at position `first`, to one kind of partial result.
  // Only a dot product looks at `x`.
  void Reduce(Op /*op*/, const Tile& /*x*/, int64_t /*first*/, Squares<Real>& total) {
    if constexpr (sizeof(Real) == 8) {
      const double scale = Squares<Real>::ScaleFor(bounds().largest);
      total.Merge({simd_.sum_squares(parts_, size(), scale), scale});
    } else {
      total.Merge({simd_.sum_squares(parts_, size(), 1)});
    }
  }

  void Reduce(Op op, const Tile& x, int64_t /*first*/, SumOf<Real>& total) {
    if (op == Op::kAsum) {
      total.Merge(simd_.sum_magnitudes(parts_, size()));
    } else if (IsPaired(op)) {
      total.Merge(simd_.sum_products(x.parts_, parts_, size()));
    } else {
      total.Merge({static_cast<double>(CountOf(op, TakeCensus()))});
    }
  }

  void Reduce(Op op, const Tile& x, int64_t /*first*/, ComplexSum<Real>& total) const {
    ComplexSum<Real> sum;
    for (int i = 0; i < n_; ++i) {
      const Number a = {x.Get(i).re, op == Op::kDotc ? -x.Get(i).im : x.Get(i).im};
      const Number product = Multiply(a, Number{Get(i).re, Get(i).im});
      sum.Merge({{product.re}, {product.im}});
    }
    total.Merge(sum);
  }

  void Reduce(Op op, const Tile& /*x*/, int64_t first, Extreme<Real>& best) {
    using Result = Extreme<Real>;
    if (n_ == 0) return;
    if (op == Op::kFirstNonfinite) {
      if (bounds().largest < F::kInfinity) return;
      best.Merge({0, first + FindBetween(F::kInfinity, F::kMagnitude)});
    } else if constexpr (E::kComplex) {
      for (int i = 0; i < n_; ++i)
        best.Merge({Result::RankOf(op, Result::KeyOf(Get(i))), first + i});
    } else if (bounds().largest > F::kInfinity) {
      best.Merge({Result::kNan, first + FindBetween(F::kInfinity + 1, F::kMagnitude)});
    } else {
      const Bits sought = SeeksSmallest(op) ? bounds().smallest : bounds().largest;
      const uint64_t rank = Result::RankOf(op, Result::KeyOf(F::Widen(sought)));
      // Tiles come in order, so only a higher rank is worth finding.
      if (rank <= best.rank && best.position != Result::kNowhere) return;
      best = {rank, first + FindBetween(sought, sought)};
    }
  }

 private:
  using F = NativeFormat<Real>;
  using Bits = typename F::Bits;

  static constexpr bool kNative = sizeof(typename E::Bits) == sizeof(Real);

  static Bits MinNormal() { return F::Narrow(E::Widen(E::kMinNormal)); }

  size_t size() const { return static_cast<size_t>(n_) * E::kParts; }
  bool IsInPlace() const { return kNative && inc_ == E::kBytes; }
  auto* InMemory(int i) const { return reinterpret_cast<typename E::Bits*>(address_ + i * inc_); }

  Complex<Real> Get(int i) const {
    if constexpr (E::kComplex) return {parts_[2 * int64_t{i}], parts_[2 * int64_t{i} + 1]};
    return {parts_[i], 0};
  }

  // Rounds to the element's own format, since later steps must see what will be stored.
  template <typename Wider>
  void Set(int i, Complex<Wider> value) {
    Real* parts = parts_ + int64_t{i} * E::kParts;
    parts[0] = E::Widen(E::Narrow(ToWorking<E>(value.re)));
    if constexpr (E::kComplex) parts[1] = ToWorking<E>(value.im);
  }

  const typename Simd<Real>::Bounds& bounds() {
    if (!bounds_) bounds_ = simd_.find_bounds(parts_, size());
    return *bounds_;
  }

  int CountAtLeast(Bits floor) const {
    return static_cast<int>(simd_.count_at_least(parts_, size(), floor));
  }

  // An element's index.
  int FindBetween(Bits low, Bits high) const {
    return static_cast<int>(simd_.find_between(parts_, size(), low, high) / E::kParts);
  }

  const Simd<Real>& simd_ = Simd<Real>::Get();
  std::byte* address_ = nullptr;
  int64_t inc_ = 0;
  int n_ = 0;
  Real* parts_ = nullptr;
  std::vector<Real> copy_;
  std::optional<typename Simd<Real>::Bounds> bounds_;
  bool changed_ = false;
};

}  // namespace blasd::kernels::cpu
