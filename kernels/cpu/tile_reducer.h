// What a kAccumulate step finds in a tile: its classes, and its share of each item's reductions.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <vector>

#include "kernels/cpu/item_group.h"
#include "kernels/cpu/maps.h"
#include "kernels/cpu/reductions.h"
#include "kernels/cpu/tile.h"
#include "kernels/state.h"

namespace blasd::kernels::cpu {

// The smallest and largest magnitudes of a tile say which classes it can hold, and on most data
// that is all that a check costs.
template <DType kType>
class TileReducer {
 public:
  using E = Element<kType>;
  using Real = typename E::Real;

  // Turns to the tile as it now is. Its items' stretches start at `position`.
  void Begin(const Tile<kType>& tile, int64_t position) {
    x_ = tile.parts();
    transposed_ = tile.transposed();
    position_ = position;
    has_bounds_ = false;
  }

  void FetchWith(Lookahead ahead) { x_.ahead = ahead; }

  // The rest is for a tile that is not empty.

  // The first item's stretch starts at element `first_index` of the batch, and items have `n`.
  void CountClasses(int64_t first_index, int64_t n, CheckCounts& check) {
    const Bounds all = bounds();
    if (all.smallest < MinNormal()) Count(maps_.count_small(x_, MinNormal()), 0, check);
    if (all.largest < F::kInfinity) return;
    const int nan = Mark(Nans());
    const int nonfinite = Mark(Nonfinite());
    FindMarks();
    const int64_t item =
        std::ranges::find_if(largest_, [](Bits b) { return b != 0; }) - largest_.begin();
    Count({.nan = nan, .inf = nonfinite - nan, .first_nonfinite = static_cast<int>(places_[item])},
          first_index + item * n, check);
  }

  // Adds the tile to each item's state of `op`, in `words`. Only a dot product looks at `other`.
  void Reduce(Op op, TileReducer& other, WordRow* words) {
    switch (InfoOf(op).accumulator) {
      case Accumulator::kSquares:
        return AddSquares(ItemStates<Squares<Real>>(words));
      case Accumulator::kMagnitudes:
        direction().sum_magnitudes(Operand(), sums());
        return AddSums(sums_per_item(), words);
      case Accumulator::kElements:
        return AddElements(words);
      case Accumulator::kProducts:
        return AddProducts(other, /*imaginary_sign=*/1, words);
      case Accumulator::kConjugateProducts:
        return AddProducts(other, /*imaginary_sign=*/-1, words);
      case Accumulator::kNans:
        return AddCounts(Nans(), words);
      case Accumulator::kInfs:
        return AddCounts({F::kInfinity, F::kInfinity}, words);
      case Accumulator::kZeros:
        return AddCounts({0, 0}, words);
      case Accumulator::kSubnormals:
        return AddCounts({1, MinNormal() - 1, /*either_part=*/true}, words);
      case Accumulator::kLargestMagnitude:
      case Accumulator::kSmallestMagnitude:
      case Accumulator::kLargestValue:
      case Accumulator::kSmallestValue:
        return FindExtremes(op, Extremes(words));
      case Accumulator::kFirstNonfinite:
        return FindNonfinite(Extremes(words));
      case Accumulator::kNone:
        break;
    }
  }

 private:
  using F = NativeFormat<Real>;
  using Bits = typename F::Bits;
  using Bounds = typename Reductions<Real>::Bounds;
  using Extremes = ItemStates<Extreme<Real>>;

  static constexpr int kMaxColumns = kMaxGroup * E::kParts;

  void AddSquares(ItemStates<Squares<Real>> totals) {
    if constexpr (sizeof(Real) == 8) std::fill_n(scales_.begin(), items() * sums_per_item(), 1.0);
    direction().sum_squares(Operand(), scales_.data(), sums());
    if constexpr (sizeof(Real) == 8) {
      if (ChooseScales()) direction().sum_squares(Operand(), scales_.data(), sums());
    }
    ForEachSum(sums_per_item(), [&](int item, int i) {
      if constexpr (sizeof(Real) == 8) {
        totals.Merge(item, {sums_[i], scales_[i]});
      } else {
        totals.Merge(item, {sums_[i]});
      }
    });
  }

  // Adds what a loop has left in sums().
  void AddSums(int per_item, WordRow* words) {
    const ItemStates<SumOf<Real>> totals(words);
    ForEachSum(per_item, [&](int item, int i) { totals.Merge(item, sums_[i]); });
  }

  // The same where the items' real parts come first there, and then their imaginary ones.
  void AddComplexSums(WordRow* words) {
    const ItemStates<ComplexSum<Real>> totals(words);
    ForEachSum(1, [&](int item, int i) { totals.Merge(item, {sums_[i], sums_[items() + i]}); });
  }

  void AddElements(WordRow* words) {
    if constexpr (E::kComplex) {
      direction().sum_complex_elements(Operand(), sums(), sums() + items());
      AddComplexSums(words);
    } else {
      direction().sum_elements(Operand(), sums());
      AddSums(1, words);
    }
  }

  void AddProducts(TileReducer& other, double imaginary_sign, WordRow* words) {
    if constexpr (E::kComplex) {
      direction().sum_complex_products(other.Operand(), Operand(), imaginary_sign, sums(),
                                       sums() + items());
      AddComplexSums(words);
    } else {
      direction().sum_products(other.Operand(), Operand(), sums());
      AddSums(1, words);
    }
  }

  void AddCounts(Class<Bits> wanted, WordRow* words) {
    const int count = Mark(wanted);
    if (count == 0) return;
    if (items() == 1) return ItemStates<SumOf<Real>>(words).Merge(0, {static_cast<double>(count)});
    std::array<Bounds, kMaxGroup> unused;
    direction().sum_magnitudes({OfElements(numbers_.data()), unused.data()}, sums());
    AddSums(1, words);
  }

  void FindNonfinite(Extremes firsts) {
    if (Mark(Nonfinite()) == 0) return;
    FindMarks();
    for (int item = 0; item < items(); ++item) {
      if (largest_[item] != 0) firsts.Merge(item, {kNonfiniteRank, PositionIn(item)});
    }
  }

  void FindExtremes(Op op, Extremes bests) {
    if (!SeeksByValue(op) && !E::kComplex && bounds().largest <= F::kInfinity) {
      return transposed_ ? FindInColumns(op, bests) : FindInLines(op, bests);
    }
    const Matrix<Bits> ranks = OfElements(Room(ranks_, elements()));
    maps_.rank(x_, op, ranks.start);
    direction().find_largest(ranks, largest_.data(), places_.data());
    MergeLargest(bests);
  }

  int items() const { return transposed_ ? x_.width / E::kParts : x_.lines; }
  int64_t elements() const { return int64_t{x_.lines} * x_.width / E::kParts; }
  int64_t PositionIn(int item) const { return position_ + static_cast<int64_t>(places_[item]); }
  const auto& direction() const { return transposed_ ? loops_.down_columns : loops_.along_lines; }

  // A matrix with one number for each element of the tile.
  template <typename T>
  Matrix<T> OfElements(T* start) const {
    return {start, x_.width / E::kParts, x_.lines, x_.width / E::kParts};
  }

  // Transposed, the real and the imaginary parts of an item are summed apart.
  int sums_per_item() const { return transposed_ ? E::kParts : 1; }
  SumOf<Real>* sums() { return Room(sums_, items() * E::kParts); }

  template <typename Visit>
  void ForEachSum(int per_item, Visit visit) const {
    const int end = items();
    for (int part = 0; part < per_item; ++part) {
      for (int item = 0; item < end; ++item) visit(item, item * per_item + part);
    }
  }

  // For a sum, which finds the bounds on its way.
  typename Reductions<Real>::Operand Operand() {
    has_bounds_ = true;
    bounded_lines_ = transposed_ ? 1 : x_.lines;
    return {x_, line_bounds_.data()};
  }

  Bounds bounds() {
    if (!has_bounds_ && transposed_ && !x_.dense()) {
      direction().sum_magnitudes(Operand(), sums());
    } else if (!has_bounds_) {
      loops_.find_bounds(transposed_ ? x_.Joined() : x_, Operand().bounds);
    }
    Bounds all = line_bounds_[0];
    for (int i = 1; i < bounded_lines_; ++i) {
      all = {std::min(all.smallest, line_bounds_[i].smallest),
             std::max(all.largest, line_bounds_[i].largest)};
    }
    return all;
  }

  static Bits MinNormal() { return F::Narrow(E::Widen(E::kMinNormal)); }

  static Class<Bits> Nans() { return {F::kInfinity + 1, F::kMagnitude}; }
  static Class<Bits> Nonfinite() { return {F::kInfinity, F::kMagnitude}; }

  // Counts the elements of a class. If there are any, `numbers_` then marks them.
  int Mark(Class<Bits> wanted) {
    if (const Bounds all = bounds(); all.largest < wanted.low || all.smallest > wanted.high)
      return 0;
    return maps_.mark(x_, wanted, Room(numbers_, elements()));
  }

  // Leaves `largest_` zero for the items without a mark, and the others' first in `places_`.
  void FindMarks() {
    std::memcpy(Room(ranks_, elements()), numbers_.data(), elements() * sizeof(Bits));
    direction().find_largest(OfElements(ranks_.data()), largest_.data(), places_.data());
  }

  // Has the ranks in `largest_`.
  void MergeLargest(Extremes bests) const {
    for (int item = 0, end = items(); item < end; ++item) {
      // Tiles come in order. A branch here could not be predicted.
      const Extreme<Real> best = bests.Get(item);
      const int64_t wins =
          (largest_[item] > best.rank) | (best.position == Extreme<Real>::kNowhere);
      bests.Set(item, {std::max<uint64_t>(best.rank, largest_[item]),
                       best.position + ((PositionIn(item) - best.position) & -wins)});
    }
  }

  static Bits RankOf(Op op, Bits magnitude) {
    return Extreme<Real>::RankOfKey(SeeksSmallest(op), Extreme<Real>::KeyOf(F::Widen(magnitude)));
  }

  void FindInColumns(Op op, Extremes bests) {
    loops_.find_column_magnitudes(x_, SeeksSmallest(op), largest_.data(), places_.data());
    for (int item = 0, end = items(); item < end; ++item)
      largest_[item] = RankOf(op, largest_[item]);
    MergeLargest(bests);
  }

  void FindInLines(Op op, Extremes bests) {
    using Result = Extreme<Real>;
    for (int item = 0; item < x_.lines; ++item) {
      const Bounds& bounds = line_bounds_[item];
      const Bits sought = SeeksSmallest(op) ? bounds.smallest : bounds.largest;
      const uint64_t rank = RankOf(op, sought);
      // Tiles come in order, so only a higher rank is worth finding.
      const Result best = bests.Get(item);
      if (rank <= best.rank && best.position != Result::kNowhere) continue;
      bests.Set(item, {rank, position_ + loops_.find_magnitude(x_.line(item), x_.width, sought)});
    }
  }

  // Each line's, or each column's, own largest magnitude chooses its scale. Says whether a
  // sum that was taken with a scale of 1 is now wrong.
  bool ChooseScales() {
    const auto scale_for = [](Bits largest) { return Squares<double>::ScaleFor(largest); };
    if (transposed_) {
      if (scale_for(bounds().smallest) == 1 && scale_for(bounds().largest) == 1) return false;
      loops_.find_column_magnitudes(x_, /*smallest=*/false, largest_.data(), places_.data());
    }
    bool any = false;
    for (int i = 0, end = items() * sums_per_item(); i < end; ++i) {
      const Bits largest = transposed_ ? largest_[i] : line_bounds_[i].largest;
      scales_[i] = scale_for(largest);
      any |= scales_[i] != 1 && largest != 0;
    }
    return any;
  }

  const Reductions<Real>& loops_ = Reductions<Real>::Get();
  const Maps<Real>& maps_ = Maps<Real>::Get(E::kComplex);
  Matrix<Real> x_;
  bool transposed_ = false;
  int64_t position_ = 0;
  bool has_bounds_ = false;
  int bounded_lines_ = 0;
  std::array<Bounds, kMaxGroup> line_bounds_;

  // Room to work in. Nothing in it outlasts a call.
  std::array<double, kMaxColumns> scales_;
  std::array<Bits, kMaxColumns> largest_;
  std::array<Bits, kMaxColumns> places_;
  std::vector<SumOf<Real>> sums_;
  std::vector<Real> numbers_;
  std::vector<Bits> ranks_;
};

}  // namespace blasd::kernels::cpu
