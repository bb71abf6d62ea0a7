// The units of a pass of KernelKind::kTiny, which a block keeps in shared memory.
#pragma once

#include <cstdint>
#include <optional>

#include "engine/graph/graph.h"
#include "engine/plan/geometry.h"
#include "kernels/geometry.h"

namespace blasd::engine {

// The most bytes from one of an operand's items to the next, which is 0 for a query. Empty if the
// kernel cannot take the operand, or it has too few items to gain by it.
std::optional<int64_t> TinyItemBytes(const ValidBatch& pieces, bool written);

// Whether a unit has room for enough items that take `bytes` over all operands, and `words` each.
bool FitsTinyUnit(int64_t bytes, int words);

// As AddTiledPiece, for a pass that passes both tests above.
void AddTinyPiece(DType type, const PassShape& shape, kernels::TiledPiece tiled, Layout& layout);

}  // namespace blasd::engine
