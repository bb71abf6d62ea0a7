// How the CPU cuts a piece into tiles.
#pragma once

#include "kernels/geometry.h"
#include "kernels/run_table.h"

namespace blasd::kernels::cpu {

struct TileShape {
  int items = 1;
  int length = 1;        // Of each item's stretch.
  bool columns = false;  // A line of the tile holds one element of each item.
};

// It depends on the plan alone, so the order of every sum does too.
TileShape ChooseShape(const LaunchParams& params, const TiledPiece& piece, int element_bytes);

}  // namespace blasd::kernels::cpu
