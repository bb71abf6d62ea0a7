#include "kernels/cpu/tile_shape.h"

#include <algorithm>
#include <cstdlib>

#include "kernels/cpu/item_group.h"

namespace blasd::kernels::cpu {
namespace {

// The figures are for f32 on Zen 5.

// Starting on a tile costs as much as reading 2 KiB, and later steps should find it in L1.
constexpr int64_t kTileBytes = 16 << 10;
// Shorter rows are gathered so that they lie transposed: rows of 8 then take half the time, and
// rows of 24 a third more.
constexpr int64_t kMaxShortLength = 16;
constexpr int64_t kTransposedTileBytes = 8 << 10;
// Columns are read in runs of this size from so many rows. Runs of half the size take a fifth
// longer.
constexpr int64_t kColumnRunBytes = 1 << 10;
constexpr int64_t kColumnLength = 16;
// The widest vector's lanes.
constexpr int64_t kMinTransposedItems = 16;
// Columns that must stay whole between two steps should do so in L2.
constexpr int64_t kMaxOnChipBytes = 128 << 10;

}  // namespace

TileShape ChooseShape(const LaunchParams& params, const TiledPiece& piece, int element_bytes) {
  const Strides& strides = piece.strides[0];
  const int64_t n = std::max<int64_t>(piece.n, 1);
  const bool columns = strides.stride != 0 && std::abs(strides.stride) < std::abs(strides.inc);
  const bool transposed = piece.count >= kMinTransposedItems && (columns || n <= kMaxShortLength);
  int64_t items = kTileBytes / element_bytes / n;
  int64_t length = kTileBytes / element_bytes;
  if (transposed && columns) {
    items = std::min({kColumnRunBytes / element_bytes, piece.count, int64_t{kMaxGroup}});
    length = kColumnLength * kColumnRunBytes / element_bytes / items;
    if (params.on_chip) items = std::min(items, kMaxOnChipBytes / element_bytes / n);
  } else if (transposed) {
    items = kTransposedTileBytes / element_bytes / n;
  } else if (columns) {
    items = piece.count;
  }
  if (transposed) items = std::max(items / kMinTransposedItems, int64_t{1}) * kMinTransposedItems;
  return {.items = static_cast<int>(std::clamp<int64_t>(items, 1, kMaxGroup)),
          .length = static_cast<int>(params.on_chip ? n : length),
          .transposed = transposed};
}

}  // namespace blasd::kernels::cpu
