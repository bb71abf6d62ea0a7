// How the threads of a block are laid over a piece.
#pragma once

#include <cstdint>

#include "kernels/pass.h"
#include "server/graph/graph.h"

namespace blasd::server {

// What a pass asks of the geometry of all its pieces.
struct Tiling {
  int threads = kernels::kBlockThreads;
  bool paired = false;
  bool on_chip = false;  // Each item must be a single tile.
  int64_t bytes = 0;     // Of one operand's elements, over all the pieces.
};

// The threads that a block needs to hold any item of `grids` as one tile, or 0 if none can.
int ThreadsToHold(const Grids& grids, bool paired);

struct UnitCounts {
  int64_t units = 0;
  int32_t partials = 0;
  int32_t finish_units = 0;
};

// Fills in the geometry of `segment`, which is `grid`, and numbers its units from `counts` on.
void ChooseGeometry(const Grid& grid, const Tiling& tiling, kernels::Segment& segment,
                    UnitCounts& counts);

// A power of two with a cap, so that new sizes seldom need a new HIP graph.
uint32_t BlocksFor(int64_t units);

}  // namespace blasd::server
