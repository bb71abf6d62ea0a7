// Finds the largest or the smallest element of a lane's tile, with its sign.
#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/hip/device.h"
#include "kernels/hip/tile.h"
#include "kernels/state.h"

namespace blasd::kernels {

// The search, for elements that come in order.
template <bool kSmallest, typename Real>
struct ExtremeValue {
  int first = 0;
  Real best = kSmallest ? INFINITY : -INFINITY;

  BLASD_DEVICE void Add(int index, Real x) {
    // A NaN fails this comparison, and so takes the lead. Nothing then takes it from that one.
    const bool no_better = kSmallest ? x >= best : x <= best;
    if (no_better || best != best) return;  // NOLINT(misc-redundant-expression)
    best = x;
    first = index;
  }

  BLASD_DEVICE uint64_t rank() const { return Extreme<Real>::RankOfValue(kSmallest, best); }
};

template <bool kSmallest, typename T, typename Real = typename T::Real>
BLASD_DEVICE Extreme<Real> FindExtremeValue(const T& tile, const TileRange<T::kType>& range) {
  if (range.begin() == range.end()) return {};
  ExtremeValue<kSmallest, Real> best = {range.begin()};
  tile.ForEachElement(range, [&](int k) { best.Add(k, tile.part(k)); });
  return {best.rank(), range.Position(best.first)};
}

}  // namespace blasd::kernels
