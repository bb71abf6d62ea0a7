// A graph that passed validation: every piece is in bounds, and every type and count is known.
#pragma once

#include <complex>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "blasd/graph_spec.h"

namespace blasd::engine {

struct BufferShape {
  DType type = DType::kF32;
  int64_t length = 0;
  // The bytes from the start of an aligned packet to the buffer's. Only a view on a GPU has any.
  uint8_t skew = 0;

  bool operator==(const BufferShape&) const = default;
};

// A piece in normal form, so that equal layouts compare equal: element i of item b is at
// start + b * stride + i * inc. A quick return has n = 0. `count` is positive.
struct ValidPiece {
  uint32_t buffer = 0;  // Index into Graph::buffers.
  DType type = DType::kF32;
  uint8_t skew = 0;  // Its buffer's.
  // Its one item goes on from that of the piece before. Only the planner sets it (join_merged.h).
  bool continues = false;
  int64_t start = 0;
  int64_t n = 0;
  int64_t inc = 1;
  int64_t stride = 0;
  int64_t count = 1;

  bool operator==(const ValidPiece&) const = default;

  template <typename H>
  friend H AbslHashValue(H state, const ValidPiece& g) {
    return H::combine(std::move(state), g.buffer, g.type, g.start, g.n, g.inc, g.stride, g.count);
  }
};

using ValidBatch = std::vector<ValidPiece>;

// Whether several pieces make up the batch's only item.
inline bool IsJoinedList(const ValidBatch& pieces) {
  return !pieces.empty() && pieces.back().continues;
}

// What a node yields.
struct ValueShape {
  int64_t count = 0;
  DType type = DType::kF64;  // As an output by default: f32, f64, c64, c128 or i64.

  bool operator==(const ValueShape&) const = default;
};

struct Argument {
  bool is_node = false;
  uint32_t index = 0;  // Into Graph::nodes or Inputs::scalars.
  ValueShape shape;

  bool operator==(const Argument&) const = default;
};

inline constexpr int kNoBatch = -1;

struct Node {
  Op op = Op::kNrm2;    // Never kMerge: a merge has the reduction that it finishes here.
  bool merges = false;  // Its input is partials: those in x, or those of its one argument.
  int x = kNoBatch;     // Indices into Graph::batches. A reduction of values has neither.
  int y = kNoBatch;     // Its pieces pair up with x's one to one.
  std::vector<Argument> arguments;
  ValueShape shape;  // For a write, only the count of items.
  bool quick_return = false;
  bool stands_for_merge = false;  // It is the norm of norms that MergeNeedsPartials allows.

  // The operation that the client asked for.
  Op requested_op() const { return merges || stands_for_merge ? Op::kMerge : op; }

  bool operator==(const Node&) const = default;
};

// A value has twice the digits and range that a norm of 16- or 32-bit data needs. The norm of those
// values is as accurate as a merge of their partials, and needs a sixth of the scratch. Its last
// bits depend on the cut, though.
inline bool MergeNeedsPartials(const Node& reduction, bool reproducible) {
  return reproducible || reduction.op != Op::kNrm2 || reduction.merges ||
         IsWide(reduction.shape.type);
}

struct GraphOutput {
  std::string name;
  uint32_t node = 0;
  DType type = DType::kF64;
  std::optional<ValidPiece> destination;  // One item, with an element for each number.
  uint32_t first_position = 0;            // For a partial, an index into Inputs::scalars.

  bool operator==(const GraphOutput&) const = default;
};

// The structure of a job. It names no buffer and holds no constant, so one plan serves all the
// jobs whose graphs are equal.
struct Graph {
  std::vector<BufferShape> buffers;
  std::vector<ValidBatch> batches;  // No two are equal.
  std::vector<Node> nodes;
  std::vector<GraphOutput> outputs;
  CheckMode check = CheckMode::kReport;
  bool reproducible = false;

  bool operator==(const Graph&) const = default;

  template <typename H>
  friend H AbslHashValue(H state, const Graph& graph) {
    for (const Node& node : graph.nodes) state = H::combine(std::move(state), node.op, node.x);
    return H::combine(std::move(state), graph.batches, graph.outputs.size(), graph.check,
                      graph.reproducible);
  }
};

// What may differ between two runs of one Graph.
struct Inputs {
  std::vector<BufferId> buffers;  // Parallel to Graph::buffers.
  std::vector<Constant> scalars;
};

}  // namespace blasd::engine
