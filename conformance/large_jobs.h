// Jobs so large that each lane takes several tiles, and each block several units (see
// kernels/geometry.h). The interpreter would be too slow for them. So it checks a small job on
// exact data, and the large job, whose items are those of the small one many times over, must
// agree.
#pragma once

#include <vector>

#include "blasd/client.h"
#include "conformance/samples.h"

namespace blasd::conformance {

// The small jobs' layouts: a few packed rows or columns.
std::vector<Piece> LayoutsToRepeat(DType type, Effort effort, Random& random);

// Rows that one lane takes, or a few, and so many that a block takes several units at a time.
std::vector<Piece> ShortRowsToRepeat(DType type, Effort effort, Random& random);

// Reductions alone.
absl::Status LargeRead(const Client& client, DType type, const Piece& layout, Random& random);
// A scal and every reduction.
absl::Status LargeFusion(const Client& client, DType type, const Piece& layout, Random& random);
// A reduction that feeds the scaling of its own item.
absl::Status LargeFeedback(const Client& client, DType type, const Piece& layout, Random& random);
// An axpy and a dot.
absl::Status LargePair(const Client& client, DType type, const Piece& layout, Random& random);

}  // namespace blasd::conformance
