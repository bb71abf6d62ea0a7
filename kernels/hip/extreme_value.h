// Finds the largest or the smallest element of a lane's tile, with its sign.
#pragma once

#include <cmath>

#include "kernels/hip/device.h"
#include "kernels/hip/tile.h"
#include "kernels/state.h"

namespace blasd::kernels {

template <bool kSmallest, typename T, typename Real = typename T::Real>
BLASD_DEVICE Extreme<Real> FindExtremeValue(const T& tile, const TileRange<T::kType>& range) {
  if (range.begin() == range.end()) return {};
  Real best = kSmallest ? INFINITY : -INFINITY;
  int first = range.begin();
  tile.ForEachElement(range, [&](int k) {
    const Real x = tile.part(k);
    // A NaN fails this comparison, and so takes the lead. Nothing then takes it from that one.
    const bool no_better = kSmallest ? x >= best : x <= best;
    if (no_better || best != best) return;  // NOLINT(misc-redundant-expression)
    best = x;
    first = k;
  });
  return {Extreme<Real>::RankOfValue(kSmallest, best), range.Position(first)};
}

}  // namespace blasd::kernels
