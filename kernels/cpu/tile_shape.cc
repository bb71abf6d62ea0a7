#include "kernels/cpu/tile_shape.h"

#include <algorithm>
#include <cstdlib>

#include "kernels/cpu/lookahead.h"
#include "kernels/cpu/matrix.h"
#include "kernels/cpu/reductions.h"

namespace blasd::kernels::cpu {
namespace {

// The timings are for Zen 4.

// A tile has a fixed cost, about that of reading 2 KiB, and must still be in L1 for its later
// steps. So must the transposed copy of one with short rows.
constexpr int64_t kTileBytes = 16 << 10;
constexpr int64_t kShortRowsTileBytes = 8 << 10;
// A pass that writes takes spans this short from several rows at once. With a tile for each, axpy +
// nrm2 of long bf16 rows takes 70% longer (Zen 5). Longer spans are faster as one run of memory.
constexpr int64_t kShortSpanBytes = 4 << 10;
// Each column's states are updated once for a tile, so a tile of columns is larger, and lies in L2.
// With a quarter of these sizes, nrm2 + iamax takes 20% longer.
constexpr int64_t kColumnTileBytes = 128 << 10;  // Of all operands.
constexpr int64_t kColumnRunBytes = 4 << 10;
// A pass that writes has more loops over each tile, and gains more from one that lies in L1. It is
// 10 to 20% faster with both sizes divided by this (Zen 5 and Xeon).
constexpr int64_t kShrinkToWrite = 4;
// Columns that are held whole between a reduction and a write take more, rather than have shorter
// lines than this.
constexpr int64_t kMinColumnRunBytes = 256;
// Fewer columns would leave most of a SIMD vector empty, so each is gathered into a line.
constexpr int64_t kMinColumns = 16;

// An item that a GPU holds on chip, in two tiles of each lane, is one tile here.
static_assert(2 * kLaneTileBytes * kBlockThreads / sizeof(uint16_t) <= kMaxStretch);

// Rounds down to a multiple of `unit`, unless that would leave nothing.
int64_t Trim(int64_t count, int64_t unit) { return count < unit ? count : count / unit * unit; }

// Cuts `length` into equal stretches of about `most`, which are multiples of `unit`.
int64_t EvenStretch(int64_t length, int64_t most, int64_t unit) {
  const int64_t stretches = std::max<int64_t>((length + most * 3 / 4) / most, 1);
  return (length + stretches * unit - 1) / (stretches * unit) * unit;
}

}  // namespace

TileShape ChooseShape(const LaunchParams& params, const TiledPiece& piece, int element_bytes) {
  const Strides& strides = piece.strides[0];
  const int64_t n = std::max<int64_t>(piece.n, 1);
  const int64_t span = piece.spans == 1 ? n : piece.SpanLength(element_bytes);
  const int64_t per_vector = kCacheLineBytes / element_bytes;
  const bool interleaved = strides.stride != 0 && std::abs(strides.stride) < std::abs(strides.inc);
  const bool columns = interleaved && piece.count >= kMinColumns;
  // A list of many small tensors should not pay for the divisions below.
  if (piece.count == 1 && n * element_bytes <= kTileBytes) return {1, static_cast<int>(n)};
  const int64_t tile_elements = kTileBytes / element_bytes;
  const bool writes = params.stores[0] || params.stores[1];
  int64_t items = 0;
  int64_t length = EvenStretch(span, tile_elements, 4 * per_vector);
  if (columns) {
    const int64_t shrink = writes ? kShrinkToWrite : 1;
    const int64_t elements = kColumnTileBytes / shrink / element_bytes / (params.paired ? 2 : 1);
    items = std::min({kColumnRunBytes / shrink / element_bytes, piece.count, int64_t{kMaxGroup}});
    length = EvenStretch(span, elements / items, 4);
    if (params.on_chip) {
      const int64_t least = kMinColumnRunBytes / element_bytes;
      items = std::min(items, std::max(elements / n / least, int64_t{1}) * least);
    }
  } else if (n * element_bytes < kMinReducedLineBytes) {
    items = Trim(kShortRowsTileBytes / element_bytes / n, std::max<int64_t>(per_vector, 8));
  } else if (params.paired && piece.strides[1].stride == 0 && piece.count > 1 && !interleaved &&
             !params.on_chip) {
    items = std::max<int64_t>(Trim(tile_elements / n, kLinesPerQuery), kLinesPerQuery);
  } else if (writes && !interleaved && piece.spans > 1 && span * element_bytes <= kShortSpanBytes) {
    items = tile_elements / span;
  } else {
    items = interleaved ? piece.count : Trim(tile_elements / n, 8);
  }
  return {.items = static_cast<int>(std::clamp<int64_t>(items, 1, kMaxGroup)),
          .length = static_cast<int>(params.on_chip ? n : length),
          .columns = columns};
}

}  // namespace blasd::kernels::cpu
