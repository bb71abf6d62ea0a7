// Orders a graph into sweeps. A sweep is a run of nodes that can work through their data together,
// one tile at a time, with one job for each tile.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "cli/stream/operands.h"
#include "engine/graph/validate.h"

namespace blasd::stream {

struct Sweep {
  std::vector<uint32_t> nodes;
  int64_t items = 0;
  // All of one form: their grids have the same lengths, counts and types. Empty for arithmetic.
  std::vector<int> batches;
  std::vector<int> written;  // Those of `batches` that it writes.
  bool is_resident = false;  // No element has to travel, so items are never cut.
  bool cuts_items = false;   // Its results are not known until the last tile of each item.
};

struct Program {
  // Values are arrays here. A reduction of values has batches, like one of data, and `load` has an
  // item for each element.
  engine::Graph graph;
  std::vector<Constant> scalars;
  std::vector<View> views;  // By ValidPiece::buffer.
  int data_batches = 0;     // The first ones. Only they are checked.

  // By node: f64 or c128, and null unless an output or a later sweep needs it. None has a store.
  std::vector<std::shared_ptr<Array>> values;
  std::vector<Sweep> sweeps;
  int64_t tile_bytes = 0;  // Of each operand. A job's values may take twice as much.
};

// Pure. An array counts as resident if it is so now and has no target to go to.
Program MakeProgram(engine::ValidJob job, const Operands& operands, int64_t tile_bytes);

// The batch that `node` writes, or kNoBatch.
int WrittenBy(const engine::Node& node);

}  // namespace blasd::stream
