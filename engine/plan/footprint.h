// A quick, cautious test of whether two batches may share an element.
#pragma once

#include <vector>

#include "engine/graph/collision.h"
#include "engine/graph/graph.h"

namespace blasd::engine {

// The stretches of buffers that a batch lies in. Gaps inside a piece count as part of it: a false
// "may overlap" costs a pass, never an answer.
class Footprint {
 public:
  explicit Footprint(const ValidBatch& pieces);

  bool empty() const { return extents_.empty(); }
  bool MayOverlap(const Footprint& other) const;

 private:
  std::vector<Extent> extents_;  // Sorted and apart.
};

}  // namespace blasd::engine
