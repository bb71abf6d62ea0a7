// How the threads of a block are laid over a piece.
#pragma once

#include <cstdint>
#include <vector>

#include "engine/graph/graph.h"
#include "kernels/pass.h"

namespace blasd::engine {

// What a pass asks of the geometry of all its pieces.
struct Tiling {
  bool writes = false;
  bool short_items = false;  // It is a pass of KernelKind::kShort.
  bool has_query = false;
  int tiles_on_chip = 0;  // If not 0, each item must be just this many tiles.
  int64_t bytes = 0;      // Of one operand's elements, over all the pieces.
};

// The most elements that come before an item in the aligned vector where its first tile starts.
int64_t HeadOf(const Grid& grid);

// The tiles that each lane of a block needs to hold any item of `grids` at once.
int64_t TilesToHold(const Grids& grids);

// Whether the items of `grids` are all such that KernelKind::kShort reads them faster.
bool AreShort(const Grids& grids);

// Over a launch's segments.
struct Totals {
  int64_t units = 0;
  int32_t partials = 0;
  int32_t finish_units = 0;
};

struct Layout {
  std::vector<kernels::Segment> segments;
  Totals totals;
};

// Appends `segment`, which is `grid`, with a geometry.
void AddSegment(const Grid& grid, const Tiling& tiling, kernels::Segment segment, Layout& layout);

int32_t UnitsPerTicket(int64_t units, const Tiling& tiling);

// A power of two with a cap, so that new sizes seldom need a new HIP graph.
uint32_t BlocksFor(int64_t units);

}  // namespace blasd::engine
