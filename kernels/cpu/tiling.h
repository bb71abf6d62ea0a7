// How the CPU cuts a piece into tiles.
#pragma once

#include "kernels/pass.h"

namespace blasd::kernels::cpu {

struct TileShape {
  int items = 1;
  int length = 1;  // Of each item's stretch.
  bool abreast = false;
};

// It depends on the plan alone, so the order of every sum does too.
TileShape ChooseShape(const Sweep& sweep, const Segment& segment, int element_bytes);

}  // namespace blasd::kernels::cpu
