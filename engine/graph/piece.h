// Applies BLAS's rules for sizes and increments to one piece.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "blasd/graph_spec.h"
#include "engine/graph/graph.h"

namespace blasd::engine {

// The normal form of `piece` as an operand of `op`. A quick return has n = 0 or count = 0.
// An error's cause starts with the piece's field at fault, as in ".stride is 3, ...".
absl::StatusOr<Grid> MakeGrid(const Piece& piece, Op op, uint32_t buffer, BufferShape shape);

// Items [first, first + count) of `grid`.
Grid Slice(Grid grid, int64_t first, int64_t count);

// `status` with `field` put before its cause.
absl::Status Within(const std::string& field, const absl::Status& status);

}  // namespace blasd::engine
