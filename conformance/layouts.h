// The layouts that some sweeps try in place of EdgeLayouts, to reach particular paths of the
// kernels.
#pragma once

#include <vector>

#include "conformance/samples.h"

namespace blasd::conformance {

// Values have no layout of their own, so a few will do.
std::vector<Piece> FewLayouts(DType type, Effort effort, Random& random);

// More items than the 65535 blocks that a launch may have along y or z, and more output than one
// reply holds.
std::vector<Piece> ManyItems(DType type, Effort effort, Random& random);

// Enough items for a GPU to work on them in shared memory, and mostly for several units. The rows
// take from one lane to a whole wave, and half of them fill whole packets.
std::vector<Piece> BlockTileLayouts(DType type, Effort effort, Random& random);

// Rows and columns of a few elements, on both sides of the most that a lane takes at once.
std::vector<Piece> FewElements(DType type, Effort effort, Random& random);

// Enough tiny rows for each thread to take several.
std::vector<Piece> ManyTinyRows(DType type, Effort effort, Random& random);

// Long enough for a GPU to rotate them through shared memory.
std::vector<Piece> LongVectors(DType type, Effort effort, Random& random);

// Enough rows or columns to share stretches of a query that is too long for shared memory.
std::vector<Piece> RowsOfLongQuery(DType type, Effort effort, Random& random);

// Rows that fit in shared memory, but are too long for one wave. Half of them fill whole packets.
std::vector<Piece> RowsOfSeveralWaves(DType type, Effort effort, Random& random);

}  // namespace blasd::conformance
