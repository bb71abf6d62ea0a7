// How the threads of a block are laid over a piece.
#pragma once

#include <cstdint>
#include <vector>

#include "engine/graph/graph.h"
#include "kernels/geometry.h"
#include "kernels/program.h"

namespace blasd::engine {

// What a pass asks of the geometry of all its pieces.
struct PassShape {
  kernels::KernelKind kind = kernels::KernelKind::kRead;
  bool writes = false;
  bool paired = false;
  bool repeats_y =
      false;              // The second operand is one vector for all items, and is loaded in tiles.
  int words = 0;          // That an item needs.
  int query_words = 0;    // That a query takes in shared memory, if there is one.
  int tiles_on_chip = 0;  // If not 0, each item must be just this many tiles.
  int64_t bytes = 0;      // Of one operand's elements, over all the pieces.
};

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
  // The shared memory that a unit of tiny items takes. It is counted in whole words, so that new
  // sizes seldom need a new HIP graph.
  int tiny_words = 0;
};

struct Layout {
  std::vector<kernels::TiledPiece> pieces;
  Totals totals;
};

// Chooses a geometry for `piece`, and appends it. `tiled` says where its elements are.
void AddTiledPiece(const ValidPiece& piece, const PassShape& shape, kernels::TiledPiece tiled,
                   Layout& layout);

int32_t UnitsPerDraw(int64_t units, int pieces, const PassShape& shape);

// A power of two with a cap, so that new sizes seldom need a new HIP graph.
uint32_t BlocksFor(int64_t units);

}  // namespace blasd::engine
