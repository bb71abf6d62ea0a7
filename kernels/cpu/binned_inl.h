// The reproducible sums of binned.cc, which includes this once for each SIMD target.

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <optional>
#include <type_traits>
#include <utility>

#include "kernels/addend.h"
#include "kernels/binned_sum.h"
#include "kernels/cpu/item_states.h"
#include "kernels/cpu/reductions.h"
#include "kernels/cpu/vectors_inl.h"

HWY_BEFORE_NAMESPACE();
namespace blasd::kernels::cpu::HWY_NAMESPACE {

// A number for each of kCount lanes, in registers. They start at zero.
template <typename T, int kCount>
class LaneNumbers {
 public:
  HWY_INLINE LaneNumbers() {
    for (auto& vector : vectors_) vector = hn::Zero(D());
  }

  HWY_INLINE void Add(const T* numbers) {
    for (auto& vector : vectors_) vector = hn::Add(vector, Next(numbers));
  }
  HWY_INLINE void Raise(const T* numbers) {
    for (auto& vector : vectors_) vector = hn::Max(vector, Next(numbers));
  }

  HWY_INLINE std::array<T, kCount> Each() const {
    std::array<T, kCount> numbers;
    for (int i = 0; i < kVectors; ++i) hn::StoreU(vectors_[i], D(), &numbers[i * kLanes<T>]);
    return numbers;
  }
  HWY_INLINE T Sum() const {
    return hn::GetLane(
        hn::SumOfLanes(D(), kVectors == 1 ? vectors_[0] : hn::Add(vectors_[0], last())));
  }
  HWY_INLINE T Largest() const {
    return hn::GetLane(hn::MaxOfLanes(D(), hn::Max(vectors_[0], last())));
  }

 private:
  using D = hn::ScalableTag<T>;

  static constexpr int kVectors = kCount / kLanes<T>;
  static_assert(kVectors <= 2);

  static HWY_INLINE hn::Vec<D> Next(const T*& numbers) {
    return hn::LoadU(D(), std::exchange(numbers, numbers + kLanes<T>));
  }
  HWY_INLINE hn::Vec<D> last() const { return vectors_[kVectors - 1]; }

  hn::Vec<D> vectors_[kVectors];
};

// A strip is a few neighbouring elements, each in a lane of its own. This has their parts in the
// working precision.
template <typename E>
class Strip {
 public:
  using Bits = typename E::Bits;
  using Real = typename E::Real;

  static constexpr int kElements = kLanes<Real>;

  HWY_INLINE explicit Strip(const Bits* bits) {
    const hn::ScalableTag<Real> d;
    const hn::Rebind<Bits, decltype(d)> d_bits;
    hn::Vec<decltype(d_bits)> parts[E::kParts];
    if constexpr (E::kComplex) {
      hn::LoadInterleaved2(d_bits, bits, parts[0], parts[1]);
    } else {
      parts[0] = hn::LoadU(d_bits, bits);
    }
    for (int p = 0; p < E::kParts; ++p) hn::StoreU(Widen<E>(parts[p]), d, parts_[p]);
  }

  HWY_INLINE void MultiplyImaginaryParts(Real sign) {
    if constexpr (E::kComplex) ForEachIndex(kElements, [&](int64_t i) { parts_[1][i] *= sign; });
  }

  HWY_INLINE Complex<Real> Get(int64_t lane) const {
    return {parts_[0][lane], E::kComplex ? parts_[E::kParts - 1][lane] : 0};
  }

 private:
  Real parts_[E::kParts][kElements];
};

// A binned sum in each lane of a strip. `kSum` is 1 for the imaginary part of a result. The
// elements go through the arithmetic that a GPU's lanes use, in loops that the compiler vectorises.
//
// One trip over the elements finds each lane's top bin, and another adds their digits. With
// fewer than kKeptBins, the terms must be finite and have no digit in the others.
template <typename E, Term kTerm, int kBins, int kSum>
class StripSums {
 public:
  static constexpr int kElements = Strip<E>::kElements;

  // An implicit constructor would not be compiled for the target.
  HWY_INLINE StripSums() {}  // NOLINT(modernize-use-equals-default)

  HWY_INLINE void Scan(const Strip<E>& x, const Strip<E>& y) {
    Key keys[kElements];
    ForEachIndex(kElements, [&](int64_t lane) {
      const Complex<Real> each = x.Get(lane);
      if constexpr (kTerm == Term::kProduct) {
        keys[lane] = KeyOf(each, y.Get(lane));
      } else {
        // The largest part has the largest addend, and is much quicker to find.
        keys[lane] = Greatest(MagnitudeOf(kSum == 0 ? each.re : each.im),
                              MagnitudeOf(Terms::kPerElement == 2 ? each.im : 0));
      }
    });
    keys_.Raise(keys);
  }

  // Of all that the lanes have scanned.
  HWY_INLINE int HighestTop() const { return TopFor(keys_.Largest()); }

  // One of these two comes before the first Add.
  HWY_INLINE void ShareTop(int top) { std::fill_n(tops_, kElements, top); }
  HWY_INLINE void UseOwnTops() {
    const std::array keys = keys_.Each();
    ForEachIndex(kElements, [&](int64_t lane) { tops_[lane] = TopFor(keys[lane]); });
  }

  HWY_INLINE void Add(const Strip<E>& x, const Strip<E>& y) {
    AddAddends<0>(x, y);
    if constexpr (Terms::kPerElement == 2) AddAddends<1>(x, y);
  }

  // Gives each lane to an item, from `item` on.
  HWY_INLINE void Store(WordRow* rows, int item) const {
    std::array<uint64_t, kElements> bins[kBins];
    for (int bin = 0; bin < kBins; ++bin) bins[bin] = bins_[bin].Each();
    const std::array values = values_.Each();
    for (int i = 0; i < kElements; ++i) {
      DigitSums sums = {.top = static_cast<int>(tops_[i]), .values = values[i]};
      for (int bin = 0; bin < kBins; ++bin) sums.of_bin[bin] = bins[bin][i] - bias_;
      Set(rows, item + i, sums);
    }
  }

  // Of lanes that share their top.
  HWY_INLINE DigitSums Total() const {
    DigitSums sums = {.top = static_cast<int>(tops_[0])};
    if constexpr (kBins == kKeptBins) sums.values = values_.Sum();
    for (int bin = 0; bin < kBins; ++bin) sums.of_bin[bin] = bins_[bin].Sum() - bias_ * kElements;
    return sums;
  }

  static HWY_INLINE void Set(WordRow* rows, int item, const DigitSums& sums) {
    ItemStates<BinnedSum>(rows + int64_t{kSum} * kWordsOf<BinnedSum>).Set(item, BinnedSum(sums));
  }

 private:
  using Real = typename E::Real;
  using Terms = Addends<E, kTerm, int64_t>;
  using Magnitude = hwy::MakeSigned<Real>;
  // An addend's key for a product, and otherwise the bits of a part's magnitude.
  using Key = std::conditional_t<kTerm == Term::kProduct, int64_t, Magnitude>;

  static HWY_INLINE Magnitude MagnitudeOf(Real part) {
    return BitCast<Magnitude>(part) & hwy::LimitsMax<Magnitude>();
  }

  static HWY_INLINE int64_t KeyOf(Complex<Real> x, Complex<Real> y) {
    return Greatest(Terms::Get(x, y, kSum, 0).key(),
                    Terms::Get(x, y, kSum, Terms::kPerElement - 1).key());
  }

  static HWY_INLINE int TopFor(Key key) {
    if constexpr (kTerm == Term::kProduct) {
      return Terms::Type::BinOf(key);
    } else {
      const Complex<Real> largest = {BitCast<Real>(key), BitCast<Real>(key)};
      return Terms::Type::BinOf(KeyOf(largest, largest));
    }
  }

  template <int kIndex>
  HWY_INLINE void AddAddends(const Strip<E>& x, const Strip<E>& y) {
    uint64_t digits[kKeptBins][kElements];
    double values[kElements];
    ForEachIndex(kElements, [&](int64_t lane) {
      const auto addend = Terms::Get(x.Get(lane), y.Get(lane), kSum, kIndex);
      const auto [high, middle, low] = addend.DigitsFrom(tops_[lane]).of_bin;
      digits[0][lane] = high;
      digits[1][lane] = middle;
      digits[2][lane] = low;
      values[lane] = addend.value;
    });
    for (int bin = 0; bin < kBins; ++bin) bins_[bin].Add(digits[bin]);
    if constexpr (kBins == kKeptBins) values_.Add(values);
    bias_ += kDigitBias;
  }

  LaneNumbers<Key, kElements> keys_;
  LaneNumbers<uint64_t, kElements> bins_[kBins];
  LaneNumbers<double, kElements> values_;
  int64_t tops_[kElements];
  uint64_t bias_ = 0;  // In each of the lanes' bins.
};

template <typename E, Term kTerm, int kBins>
class BinnedLoops {
 public:
  using Bits = typename E::Bits;

  // With two bins, `tile_top` is the higher.
  static HWY_NOINLINE HWY_FLATTEN void AlongLines(const SumRequest<Bits>& request, int tile_top,
                                                  WordRow* rows) {
    BinnedLoops loops(request);
    for (int line = 0; line < loops.x_.lines; ++line) loops.AddLine(line, tile_top, rows);
  }

  static HWY_NOINLINE HWY_FLATTEN void DownColumns(const SumRequest<Bits>& request, WordRow* rows) {
    BinnedLoops loops(request);
    const int width = loops.x_.width;
    for (int i = 0; i < width; i += kStrip) loops.AddColumns(std::min(i, width - kStrip), rows);
  }

 private:
  static constexpr bool kPaired = kTerm == Term::kProduct;
  static constexpr int kStrip = Strip<E>::kElements * E::kParts;  // In parts.
  // Adding is the slowest loop over a tile, so it should do most of the fetching.
  static constexpr int kBytesPerFetch = kCacheLineBytes / 4;

  struct Sums {
    HWY_INLINE Sums() {}  // NOLINT(modernize-use-equals-default): as in StripSums.
    StripSums<E, kTerm, kBins, 0> re;
    StripSums<E, kTerm, kBins, 1> im;

    template <typename Use>
    HWY_INLINE void ForEach(Use use) {
      use(re);
      if constexpr (Addends<E, kTerm, int64_t>::kSums == 2) use(im);
    }
  };

  HWY_INLINE explicit BinnedLoops(const SumRequest<Bits>& request)
      : x_(request.x.parts),
        y_(kPaired ? request.y : x_),
        sign_(request.imaginary_sign),
        x_ahead_(x_.ahead),
        y_ahead_(y_.ahead) {}

  HWY_INLINE void AddLine(int line, int tile_top, WordRow* rows) {
    const Bits* x = x_.line(line);
    const Bits* y = y_.line(line);
    const int whole = x_.width / kStrip * kStrip;
    const bool has_rest = whole < x_.width;
    Bits rest[2][kStrip] = {};
    if (has_rest) TakeRest(x + x_.width, x_.width - whole, rest[0]);
    if (has_rest && kPaired) TakeRest(y + x_.width, x_.width - whole, rest[1]);
    Sums sums;
    const auto scan = [&]() HWY_ATTR {
      for (int64_t i = 0; i < whole; i += kStrip) Scan(x + i, y + i, sums);
      if (has_rest) Scan(rest[0], rest[kPaired ? 1 : 0], sums);
    };
    const auto add = [&]() HWY_ATTR {
      for (int64_t i = 0; i < whole; i += kStrip) Add(x + i, y + i, sums);
      if (has_rest) Add(rest[0], rest[kPaired ? 1 : 0], sums);
    };
    if constexpr (kBins == kKeptBins) {
      scan();
      sums.ForEach([](auto& sum) { sum.ShareTop(sum.HighestTop()); });
      add();
      sums.ForEach([&](const auto& sum) { sum.Set(rows, line, sum.Total()); });
    } else {
      // The tile's two bins lose no digit, so the line's own top is needed only for its state. A
      // digit in the higher bin shows that it is the tile's, and most lines then need no scan.
      static_assert(!E::kComplex);
      sums.re.ShareTop(tile_top);
      add();
      DigitSums total = sums.re.Total();
      if (total.of_bin[0] == 0) {
        scan();
        const int top = sums.re.HighestTop();
        if (top < tile_top) total = {.top = top, .of_bin = {total.of_bin[1]}};
      }
      sums.re.Set(rows, line, total);
    }
  }

  HWY_INLINE void AddColumns(int first, WordRow* rows) {
    Sums sums;
    for (int i = 0; i < x_.lines; ++i) Scan(x_.line(i) + first, y_.line(i) + first, sums);
    sums.ForEach([](auto& sum) { sum.UseOwnTops(); });
    for (int i = 0; i < x_.lines; ++i) Add(x_.line(i) + first, y_.line(i) + first, sums);
    sums.ForEach([&](const auto& sum) { sum.Store(rows, first / E::kParts); });
  }

  // The strip that ends at `end`, with zeros in place of all but its last `count` parts.
  static HWY_INLINE void TakeRest(const Bits* end, int count, Bits* strip) {
    const hn::CappedTag<Bits, kStrip> d;
    for (int at = 0; at < kStrip; at += hn::MaxLanes(d)) {
      const auto before = hn::FirstN(d, std::max(kStrip - count - at, 0));
      hn::StoreU(hn::IfThenZeroElse(before, hn::LoadU(d, end - kStrip + at)), d, strip + at);
    }
  }

  // A sign does not change the size of a product.
  static HWY_INLINE void Scan(const Bits* x, const Bits* y, Sums& sums) {
    const Strip<E> a(x);
    const Strip<E> b(y);
    sums.ForEach([&](auto& sum) { sum.Scan(a, b); });
  }

  HWY_INLINE void Add(const Bits* x, const Bits* y, Sums& sums) {
    Strip<E> a(x);
    const Strip<E> b(y);
    if constexpr (kPaired) a.MultiplyImaginaryParts(sign_);
    sums.ForEach([&](auto& sum) __attribute__((always_inline)) { sum.Add(a, b); });
    for (size_t at = 0; at < kStrip * sizeof(Bits); at += kBytesPerFetch) {
      x_ahead_.Fetch();
      if constexpr (kPaired) y_ahead_.Fetch();
    }
  }

  const Matrix<Bits> x_;
  const Matrix<Bits> y_;
  const typename E::Real sign_;
  // Without a y, both are copies of one. The first is the last to be written back, so it counts.
  Fetcher x_ahead_;
  Fetcher y_ahead_;
};

// If all the terms of such parts are finite, and have their digits in two neighbouring bins, gives
// the higher.
template <typename E, Term kTerm, typename Bits = typename E::Bits>
std::optional<int> TopOfTwoBins(Bounds<Bits> x, Bounds<Bits> y) {
  if (x.largest >= E::kInfinity || y.largest >= E::kInfinity) return std::nullopt;
  using Terms = Addends<E, kTerm, int>;
  const auto largest = Terms::Get({E::Widen(x.largest), 0}, {E::Widen(y.largest), 0}, 0, 0);
  const int top = Terms::Type::BinOf(largest.key());
  if (!MissLowestBin<E, kTerm>(x.smallest, y.smallest, top)) return std::nullopt;
  return top;
}

template <DType kType, Term kTerm, int kBins>
void SumInSoManyBins(const SumRequest<typename Element<kType>::Bits>& request, int tile_top,
                     WordRow* rows) {
  if (request.x.columns) {
    BinnedLoops<Element<kType>, kTerm, kBins>::DownColumns(request, rows);
  } else {
    BinnedLoops<Element<kTypeAlongLines<kType, kTerm>>, kTerm, kBins>::AlongLines(request, tile_top,
                                                                                  rows);
  }
}

template <DType kType, Term kTerm, typename E = Element<kType>, typename Bits = typename E::Bits>
void SumInBins(const SumRequest<Bits>& request, const std::array<Bounds<Bits>, 2>& nonzero,
               WordRow* rows) {
  if constexpr (kCanFitTwoBins<Bits>) {
    if (const std::optional<int> top = TopOfTwoBins<E, kTerm>(nonzero[0], nonzero[1])) {
      return SumInSoManyBins<kType, kTerm, 2>(request, *top, rows);
    }
  }
  SumInSoManyBins<kType, kTerm, kKeptBins>(request, /*tile_top=*/0, rows);
}

}  // namespace blasd::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
