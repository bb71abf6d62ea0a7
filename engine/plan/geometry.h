// How the threads of a block are laid over a piece.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <vector>

#include "engine/graph/graph.h"
#include "kernels/geometry.h"
#include "kernels/program.h"

namespace blasd::engine {

inline constexpr int64_t kGpuCacheLineBytes = 128;

// What a pass asks of the geometry of all its pieces.
struct PassShape {
  kernels::KernelKind kind = kernels::KernelKind::kRead;
  bool reproducible = false;  // As a Launch is.
  bool paired = false;
  std::array<bool, 2> stores = {};  // Whether each operand is written.
  bool repeats_y = false;           // The second operand is one vector for all items.
  int steps = 0;
  int words = 0;          // That an item needs.
  int query_words = 0;    // That a query takes in shared memory, if there is one.
  int tiles_on_chip = 0;  // If not 0, each item must be just this many tiles.
  int64_t bytes = 0;      // Of one operand's elements, over all the pieces.

  bool writes() const { return stores[0] || stores[1]; }
  // Finishing an item then takes long. nrm2 and iamax need up to five, and all the figures of a
  // check eleven or more.
  bool has_many_words() const { return words > 5; }
};

inline int64_t DivideUp(int64_t a, int64_t b) { return (a + b - 1) / b; }

inline int64_t RoundUpToPowerOfTwo(int64_t value) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(value)));
}

// Whether neighbouring items are closer than an item's own elements.
bool IsColumns(const ValidPiece& piece);

// Tells `tiled` where an operand lies in its buffer.
void SetOperand(int operand, const ValidPiece& piece, kernels::TiledPiece& tiled);

// The most elements that come before an item in the aligned packet where its first tile starts.
int64_t HeadOf(const ValidPiece& piece);

// The tiles that each lane of a block needs to hold any item of `pieces` at once.
int64_t TilesToHold(const ValidBatch& pieces);

// Whether the items of `pieces` are all such that KernelKind::kShort reads them faster.
bool AreShort(const ValidBatch& pieces);

// Over a launch's pieces.
struct Totals {
  int64_t units = 0;
  int32_t states = 0;
  int32_t finish_units = 0;
  int unit_bytes = 0;  // The most shared memory that the block tiles and words of a unit take.
};

struct Layout {
  std::vector<kernels::TiledPiece> pieces;
  Totals totals;
};

// Chooses a geometry for `piece`, and appends it. `tiled` says where its elements are.
void AddTiledPiece(const ValidPiece& piece, const PassShape& shape, kernels::TiledPiece tiled,
                   Layout& layout);

// How an item is to be cut into spans. All count the tiles of one lane.
struct SpanChoice {
  int64_t tiles;         // In the item.
  int64_t wanted = 0;    // In a span, or 0 to leave the item whole.
  int64_t fewest = 1;    // In a span.
  int64_t multiple = 1;  // A span has a multiple of this many.
};

// The tiles that each of a block's `threads` takes from a unit, if `bytes` make about `units`.
int64_t DepthFor(int64_t bytes, int64_t units, int threads);

// Appends a piece whose lanes are chosen, cut into spans.
void AddSpans(kernels::TiledPiece tiled, const SpanChoice& spans, Layout& layout);

// For the layout of a joined list, in which each unit has one span. They all become the spans of
// the first piece's item, and that piece finishes them.
void JoinSpans(Layout& layout);

int32_t UnitsPerDraw(int64_t units, int pieces, const PassShape& shape);

// A power of two with a cap, so that new sizes seldom need a new HIP graph.
uint32_t BlocksFor(int64_t units);

}  // namespace blasd::engine
