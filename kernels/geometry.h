// How a launch's work is cut up. The planner chooses it, and every back end follows it.
//
// A lane is one GPU thread, and its tile is the elements that it holds at once, in packets. A group
// of lanes serves one item. A block of threads serves one unit at a time: a few short items, or one
// span of a few long ones. The CPU takes the same units, and makes its own tiles within them.
#pragma once

#include <cstdint>

#include "blasd/dtype.h"
#include "kernels/shared.h"

namespace blasd::kernels {

// The most that a lane can load with one instruction.
inline constexpr int kPacketBytes = 16;
inline constexpr int kPacketsPerLane = 8;
inline constexpr int kLaneTileBytes = kPacketsPerLane * kPacketBytes;

// The lanes that every GPU runs in step, and that can exchange registers. AMD's waves may be wider.
inline constexpr int kWaveLanes = 32;
inline constexpr int kBlockThreads = 256;
// A block that works in shared memory has fewer, so that each has more elements for a step.
inline constexpr int kBlockTileThreads = 128;
// The shared memory that every card can give a block.
inline constexpr int kMaxSharedBytes = 64 << 10;

// The most elements in a draw, which is the units that a block takes on at a time.
inline constexpr int64_t kMaxDrawElements = 1 << 25;

constexpr int64_t RoundUpToPacket(int64_t bytes) {
  return (bytes + kPacketBytes - 1) / kPacketBytes * kPacketBytes;
}

// A query is one vector that every item is multiplied with. A GPU keeps it in shared memory if it
// is of such a type.
constexpr bool CanBeQuery(DType type) { return !IsWide(type) && !IsComplex(type); }

template <DType kType>
inline constexpr bool kCanBeQuery = CanBeQuery(kType);

// The packets that a query is cut into. The last holds only zeros.
constexpr int64_t QueryPackets(int element_bytes, int64_t n) {
  return RoundUpToPacket(n * element_bytes) / kPacketBytes + 1;
}

// Element i of item b is `offset + b * stride + i * inc` bytes into a slot.
struct Strides {
  int64_t offset = 0;
  int64_t inc = 0;
  int64_t stride = 0;

  bool operator==(const Strides&) const = default;
};

// A piece of a pass's batch, and the geometry chosen for it.
struct TiledPiece {
  Strides strides[2];  // Of each operand, as is the next.
  uint32_t slots[2] = {};
  int64_t n = 0;
  int64_t count = 0;
  int64_t first_item = 0;     // In the whole batch.
  int64_t first_element = 0;  // In the whole batch, counting item by item.
  int64_t first_unit = 0;     // In its launch.

  int32_t tiles = 1;  // That each lane takes from a span.
  int32_t spans = 1;  // In an item. More than one need a Finish.
  // The end of a piece can be a piece of its own, with shorter spans. They count from this.
  int32_t first_span = 0;
  int32_t first_state = 0;  // Where the states of its spans wait for the Finish.
  int32_t first_finish_unit = 0;

  uint16_t unit_items = kBlockThreads;  // One for each group, in each round of a block tile.
  uint8_t lane_shift = 0;               // A group has 2^lane_shift lanes.
  uint8_t spread_shift = 0;             // They are 2^spread_shift threads apart.
  uint8_t wave_shift = 0;  // Each 2^wave_shift of them take a contiguous stretch of the span.
  uint8_t step_shift = 0;  // wave_shift if they take turns element by element, and otherwise 0.
  uint8_t finish_lane_shift = 0;  // The lane_shift of its Finish.

  // For KernelKind::kBlockTile: the tiles of a lane that one holds, or 0 if it holds whole items.
  uint8_t block_tile_depth = 0;
  uint8_t aligned = 0;  // A bit for each operand whose first element starts a packet.

  // For KernelKind::kShort.
  uint8_t packets = 0;        // Of a lane's tile that an item can reach.
  uint8_t whole_packets = 0;  // Those that lie inside the item in every lane.
  bool gathers = false;       // A lane has an item to itself, and loads it element by element.

  BLASD_SHARED int items_per_unit() const { return unit_items; }
  BLASD_SHARED int items_per_finish_unit() const { return kBlockThreads >> finish_lane_shift; }

  // The elements of each item in one span.
  BLASD_SHARED int64_t SpanLength(int element_bytes) const {
    return int64_t{tiles} * (kLaneTileBytes / element_bytes) << lane_shift;
  }

  bool operator==(const TiledPiece&) const = default;
};
static_assert(sizeof(TiledPiece) <= 128, "A piece may cost a job 128 bytes of scratch.");

BLASD_SHARED int64_t FirstUnit(const TiledPiece& piece, bool finishing) {
  return finishing ? piece.first_finish_unit : piece.first_unit;
}

// The last piece whose first unit is at most `unit`. If that is `guess`, no search is needed.
BLASD_SHARED int FindPiece(const TiledPiece* pieces, int count, int64_t unit, bool finishing,
                           int guess = 0) {
  if (count == 1) return 0;
  const bool starts_before = FirstUnit(pieces[guess], finishing) <= unit;
  const bool ends_after = guess + 1 == count || unit < FirstUnit(pieces[guess + 1], finishing);
  int low = starts_before ? guess : 0;
  for (int high = ends_after ? guess + 1 : count; high - low > 1;) {
    const int middle = low + (high - low) / 2;
    if (FirstUnit(pieces[middle], finishing) <= unit) {
      low = middle;
    } else {
      high = middle;
    }
  }
  return low;
}

struct UnitPlace {
  int64_t first_item;  // In its piece.
  int32_t span;
};

// Neighbouring units take neighbouring items, so that columns are read row by row.
BLASD_SHARED UnitPlace PlaceUnit(const TiledPiece& piece, int64_t unit) {
  const int items_per_unit = piece.items_per_unit();
  const int64_t local = unit - piece.first_unit;
  if (piece.spans == 1) return {local * items_per_unit, 0};
  // Items are split only while there are few units, so 32 bits are enough.
  const auto groups = (static_cast<uint32_t>(piece.count) + items_per_unit - 1) / items_per_unit;
  const uint32_t span = static_cast<uint32_t>(local) / groups;
  return {(local - int64_t{span} * groups) * items_per_unit,
          static_cast<int32_t>(span) + piece.first_span};
}

}  // namespace blasd::kernels
