// Applies BLAS's rules for sizes and increments to one piece.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "blasd/graph_spec.h"
#include "engine/graph/graph.h"

namespace blasd::engine {

// The normal form of `piece` as an operand of `op`. A quick return has n = 0 or count = 0.
// An error names the piece's field at fault.
absl::StatusOr<ValidPiece> ValidatePiece(const Piece& piece, Op op, uint32_t buffer,
                                         BufferShape shape);

// Items [first, first + count) of `piece`.
ValidPiece Slice(ValidPiece piece, int64_t first, int64_t count);

}  // namespace blasd::engine
