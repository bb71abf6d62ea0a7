// How a block tile lies in shared memory. The planner sizes units by it.
//
// A block tile is one operand's elements of a unit, or of a stretch of the unit's span. It is a
// copy of global memory, in lines. A line is an item if the items are rows, and one element of each
// item if they are columns. Lines with little or nothing between them are copied as one.
#pragma once

#include <cstdint>

#include "kernels/geometry.h"
#include "kernels/shared.h"

namespace blasd::kernels {

// Distances and sizes are in bytes.
struct alignas(kPacketBytes) BlockTileLayout {
  int32_t start;   // Of its first packet, in the block's shared memory.
  int32_t stride;  // From one item to the next.
  int32_t inc;
  int32_t pitch;  // From one line to the next, or 0 if they are copied as one.
  int32_t head;   // The most that comes before a line in its first packet.
  int32_t size;
  bool columns;
  bool gapless;   // Rows are whole, with nothing in or between them, or columns are neighbours.
  int32_t taken;  // If there is a pitch: the packets of a whole line, and ReciprocalOf that.
  uint32_t reciprocal;
};

// Multiplying by this, and dropping 32 bits, divides an offset in shared memory.
BLASD_SHARED uint32_t ReciprocalOf(int divisor) { return UINT32_MAX / divisor + 1; }

// A block tile starts at a multiple of this many bytes, since a copy into shared memory
// takes up to four times as many cycles if a cache line lies across two rows of banks (H200).
inline constexpr int kRowOfBanks = 128;

BLASD_SHARED int RoundUpToBanks(int bytes) { return (bytes + kRowOfBanks - 1) & -kRowOfBanks; }

// For strides that are not negative.
BLASD_SHARED bool AreColumns(const Strides& strides) {
  return strides.stride != 0 && strides.stride < strides.inc;
}

// The most elements of an item that a block tile holds.
BLASD_SHARED int BlockTileLength(const TiledPiece& piece, int element_bytes) {
  if (piece.block_tile_depth == 0) return static_cast<int>(piece.n);
  return piece.block_tile_depth * (kLaneTileBytes / element_bytes) << piece.lane_shift;
}

// The words from one item's to the next's. A multiple of four would put a wave on a few banks.
BLASD_SHARED int WordPitch(int words) { return words % 4 == 0 ? words + 1 : words; }

// Lanes merge only within a wave, so each wave of a group has its own set of an item's words. The
// first sets of all a unit's items come first, and only they hold values.
BLASD_SHARED int WordSetsOf(const TiledPiece& piece) {
  return Greatest((1 << piece.lane_shift) / kWaveLanes, 1);
}

// The packets from one row to the next that put any eight neighbouring threads on different banks,
// for rows that need `packets`. It is an odd multiple of a group's lanes. The shortest rows
// would lose more by the padding.
BLASD_SHARED int PacketsWithoutConflicts(int packets, int lanes) {
  return lanes >= 8 || packets <= 2 ? packets : ((packets + lanes - 1) & -lanes) | lanes;
}

// The strides fit in 32 bits.
BLASD_SHARED BlockTileLayout LayOutBlockTile(const TiledPiece& piece, int operand,
                                             int element_bytes, bool stored) {
  const auto stride = static_cast<int>(piece.strides[operand].stride);
  const auto inc = static_cast<int>(piece.strides[operand].inc);
  const auto items = static_cast<int>(Least<int64_t>(piece.count, piece.items_per_unit()));
  const int length = BlockTileLength(piece, element_bytes);
  const bool columns = AreColumns(piece.strides[operand]);
  const int lines = columns ? length : items;
  const int line_bytes = (columns ? (items - 1) * stride : (length - 1) * inc) + element_bytes;
  const int apart = columns ? inc : stride;
  const int drift = apart % kPacketBytes;
  const int head = (piece.aligned >> operand & 1) != 0 && drift == 0 ? 0 : kPacketBytes - 1;

  const int packets = (head + line_bytes + kPacketBytes - 1) / kPacketBytes;
  const auto spaced = [&](int count) {
    return columns || drift != 0 ? count : PacketsWithoutConflicts(count, 1 << piece.lane_shift);
  };
  // A line keeps its place within a packet.
  const int pitch = spaced(packets) * kPacketBytes + drift;
  // What is stored as one line must have nothing else in it.
  const bool close = stored ? apart == line_bytes : apart <= pitch;
  BlockTileLayout layout = {.stride = stride, .inc = inc, .head = head, .columns = columns};
  if (apart == 0 || (close && spaced(apart / kPacketBytes) == apart / kPacketBytes)) {
    layout.size = RoundUpToBanks(head + (lines - 1) * apart + line_bytes);
  } else {
    (columns ? layout.inc : layout.stride) = layout.pitch = pitch;
    layout.size = RoundUpToBanks(head + lines * pitch);
    layout.taken = packets * kPacketBytes;
    layout.reciprocal = ReciprocalOf(layout.taken);
  }
  layout.gapless = columns ? stride == element_bytes
                           : inc == element_bytes && layout.pitch == 0 && stride == piece.n * inc;
  return layout;
}

}  // namespace blasd::kernels
