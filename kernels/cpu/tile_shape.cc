#include "kernels/cpu/tile_shape.h"

#include <algorithm>
#include <cstdlib>

#include "kernels/cpu/item_group.h"

namespace blasd::kernels::cpu {
namespace {

// The timings are for f32 on Zen 5.

// A tile has a fixed cost, about that of reading 2 KiB, and must still be in L1 for its later
// steps.
constexpr int64_t kTileBytes = 16 << 10;
// Rows up to this length are copied into a transposed tile, so that a SIMD vector holds one element
// of many rows. That halves the time for rows of 8, but adds a third for rows of 24.
constexpr int64_t kMaxShortLength = 16;
constexpr int64_t kTransposedTileBytes = 8 << 10;
// A tile of columns is kColumnLength rows of kColumnRunBytes each. Half as many bytes a row is 20%
// slower.
constexpr int64_t kColumnRunBytes = 1 << 10;
constexpr int64_t kColumnLength = 16;
// Fewer items would not fill the widest SIMD vector.
constexpr int64_t kMinTransposedItems = 16;
// Columns that are held whole between a reduction and a write should fit in L2.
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
