#include "engine/plan/block_tile_geometry.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "kernels/block_tile_layout.h"
#include "kernels/step.h"

namespace blasd::engine {
namespace {

using kernels::kBlockTileThreads;
using kernels::TiledPiece;

// A "ratio" is a job's time over the time just to move its bytes, for 1 GiB on an H100.

// An item has the fewest lanes with which four blocks fit on a processor. axpy + nrm2 of f16 rows
// of 768 has a ratio of 1.02 in units of 48 KiB, and 1.12 in units of half that. With three blocks,
// ratios are about 0.04 higher.
constexpr int64_t kMaxBytesOfFourBlocks = 54 << 10;
// An item that has to stay on chip may take all that the block's own state leaves.
constexpr int64_t kMaxBytesOfOneItem = kernels::kMaxSharedBytes - (2 << 10);
constexpr int kWaveShift = std::countr_zero<unsigned>(kernels::kWaveLanes);
constexpr int kBlockShift = std::countr_zero<unsigned>(kBlockTileThreads);
// Eight lanes take an unaligned row of 16-bit data in packets. From this length on, that pays if it
// is read and then written: normalize of f16 rows of 587 has a ratio of 1.06, and 1.15 with four
// lanes.
constexpr int64_t kLeastBytesForEightLanes = 640;

// A unit takes more rounds while six blocks still fit on a processor, as many as its registers
// allow. With a fifth less, scal + nrm2 + iamax of f16 rows of 3 has a ratio of 1.75, against 1.59.
// A second round is worth a block less: nrm2 + iamax over a middle axis of bf16 then has a ratio of
// 1.32 rather than 1.39.
constexpr int64_t kMaxBytesOfRounds = 35 << 10;
constexpr int64_t kMaxBytesOfTwoRounds = 45 << 10;
// That is as long as there are units for every block.
constexpr int64_t kMinUnitsForRounds = 256;
constexpr int64_t kMaxRounds = 32;
// Elements that are further apart would waste shared memory on bytes that need not be read at all.
constexpr int64_t kSectorBytes = 32;

// A long row has at least eight lanes, which read it in stretches of 2 KiB. With 16, a query of
// bf16 rows of 50257 has a ratio of 1.62 rather than 1.54.
constexpr int kMinLongRowShift = 3;
constexpr uint8_t kMaxBlockTileDepth = 2;
// A few items get more lanes each, until this share of the lanes has work.
constexpr double kBusyEnough = 0.75;
constexpr double kLeastBusy = 0.5;
// Long items are cut into spans until a launch has about this many units. nrm2 + iamax of bf16
// columns then has a ratio of 1.23, against 1.33 with twice as many and 1.50 with a quarter.
constexpr int64_t kTargetTiledUnits = 4096;
// Writes gain more from blocks that stay close together. axpy + nrm2 of bf16 columns has a ratio of
// 1.28 with this many, and 1.41 with a quarter.
constexpr int64_t kTargetTiledUnitsToWrite = 16384;
// A span has at least this many bytes for each word of its state, which then costs 2% of them.
constexpr int64_t kSpanBytesPerWord = 400;

bool CanBeCopied(const TiledPiece& tiled, int operand, int size, bool stored) {
  const kernels::Strides& strides = tiled.strides[operand];
  if (strides.inc <= 0 || strides.stride < 0) return false;
  const auto [along, across] = kernels::AreColumns(strides)
                                   ? std::pair(strides.stride, strides.inc)
                                   : std::pair(strides.inc, strides.stride);
  if (along > (stored ? size : kSectorBytes) || across > INT32_MAX) return false;
  // Lines that are copied one by one must not share packets with more than their neighbours.
  const int64_t line = (kernels::AreColumns(strides) ? tiled.count : tiled.n) * size;
  return !stored || across == 0 || across >= kernels::kPacketBytes ||
         (across == line && !kernels::AreColumns(strides));
}

int UnitBytes(const TiledPiece& tiled, int size, const PassShape& shape) {
  const int words =
      tiled.items_per_unit() * kernels::WordSetsOf(tiled) * kernels::WordPitch(shape.words);
  // The steps come before the words, and may end anywhere in a row of banks.
  int bytes = words * static_cast<int>(sizeof(uint64_t)) + kernels::kRowOfBanks;
  for (int operand = 0; operand < (shape.paired ? 2 : 1); ++operand) {
    bytes += kernels::LayOutBlockTile(tiled, operand, size, shape.stores[operand]).size;
  }
  return bytes;
}

// For a unit's tiles and words.
int64_t MaxUnitBytes(const PassShape& shape, int lane_shift) {
  const bool fills_block = shape.tiles_on_chip > 0 && lane_shift == kBlockShift;
  return (fills_block ? kMaxBytesOfOneItem : kMaxBytesOfFourBlocks) -
         int64_t{shape.steps} * kernels::kBoundStepBytes;
}

// For whole rows. The more lanes a row has, the more of a unit's time goes to finishing it. Then a
// lone operand is read faster from registers, and a query is faster in stretches, of which one
// serves more rows.
int MaxLaneShift(int size, const PassShape& shape) {
  if (shape.writes()) return kBlockShift;
  if (shape.repeats_y) return size == 2 ? kWaveShift - 1 : kWaveShift;
  return shape.paired ? kBlockShift : kWaveShift;
}

int MinLaneShift(int size, const PassShape& shape, const TiledPiece& tiled) {
  const bool unaligned = tiled.strides[0].stride % kernels::kPacketBytes != 0;
  const bool pays =
      size == 2 && shape.tiles_on_chip > 0 && tiled.n * size >= kLeastBytesForEightLanes;
  return unaligned && pays ? 3 : 0;
}

int GroupsFor(int lane_shift) { return kBlockTileThreads >> lane_shift; }

// With the fewest lanes that let a whole round fit, since each lane has fixed costs for its item.
bool FitWholeItems(int size, const PassShape& shape, int max_lane_shift, TiledPiece& tiled) {
  if (tiled.n > MaxUnitBytes(shape, max_lane_shift) / size) return false;
  const auto fits = [&](int64_t items, int64_t most) {
    tiled.unit_items = items;
    return UnitBytes(tiled, size, shape) <= most;
  };
  for (tiled.lane_shift = std::min(MinLaneShift(size, shape, tiled), max_lane_shift);
       !fits(GroupsFor(tiled.lane_shift), MaxUnitBytes(shape, tiled.lane_shift)) ||
       BusyShareOf(tiled) < kLeastBusy;
       ++tiled.lane_shift) {
    if (tiled.lane_shift == max_lane_shift) return false;
    // A lone item's lanes have nothing else to do.
    if (tiled.count > 1 && tiled.n * size < int64_t{2 * kernels::kPacketBytes} << tiled.lane_shift)
      return false;
  }
  // Where no lanes merge, half of the waves can sit out the last round.
  const int64_t groups = GroupsFor(tiled.lane_shift);
  const int64_t multiple = tiled.lane_shift == 0 ? groups / 2 : groups;
  const int64_t item_bytes = tiled.n * size;
  int64_t items = std::min({shape.bytes / item_bytes / kMinUnitsForRounds, kMaxRounds * groups,
                            tiled.count + multiple - 1, kMaxBytesOfTwoRounds / item_bytes}) /
                  multiple * multiple;
  while (items > groups &&
         !fits(items, items == 2 * groups ? kMaxBytesOfTwoRounds : kMaxBytesOfRounds)) {
    items -= multiple;
  }
  tiled.unit_items = std::max(items, groups);
  return true;
}

bool FitStretchesOfItems(int size, const PassShape& shape, int max_lane_shift, TiledPiece& tiled) {
  if (shape.tiles_on_chip > 0) return false;
  tiled.lane_shift = std::min(kMinLongRowShift, max_lane_shift);
  while (tiled.lane_shift < max_lane_shift && BusyShareOf(tiled) < kBusyEnough) ++tiled.lane_shift;
  if (BusyShareOf(tiled) < kLeastBusy) return false;
  tiled.unit_items = GroupsFor(tiled.lane_shift);
  for (tiled.block_tile_depth = kMaxBlockTileDepth; tiled.block_tile_depth > 0;
       --tiled.block_tile_depth) {
    if (kernels::BlockTileLength(tiled, size) > tiled.n) continue;
    if (UnitBytes(tiled, size, shape) <= MaxUnitBytes(shape, tiled.lane_shift)) return true;
  }
  return false;
}

}  // namespace

double BusyShareOf(const TiledPiece& tiled) {
  const int64_t groups = GroupsFor(tiled.lane_shift);
  return static_cast<double>(tiled.count) /
         static_cast<double>(DivideUp(tiled.count, groups) * groups);
}

std::optional<TiledPiece> ChooseBlockTiles(DType type, const PassShape& shape, TiledPiece tiled) {
  const int size = SizeOf(type);
  if (tiled.n == 0 || tiled.count == 0) return std::nullopt;
  bool columns = false;
  for (int operand = 0; operand < (shape.paired ? 2 : 1); ++operand) {
    if (!CanBeCopied(tiled, operand, size, shape.stores[operand])) return std::nullopt;
    columns |= kernels::AreColumns(tiled.strides[operand]);
  }
  // The lanes of a column would meet on the same banks. Only a whole item with states may have
  // several waves.
  const int for_stretches = shape.words > 0 ? kWaveShift : kBlockShift;
  if (FitWholeItems(size, shape, columns ? 0 : MaxLaneShift(size, shape), tiled) ||
      FitStretchesOfItems(size, shape, columns ? 0 : for_stretches, tiled)) {
    return tiled;
  }
  return std::nullopt;
}

void AddBlockTiledPiece(DType type, const PassShape& shape, const TiledPiece& tiled,
                        Layout& layout) {
  const int size = SizeOf(type);
  const int64_t lane_tile_bytes = int64_t{kernels::kLaneTileBytes} << tiled.lane_shift;
  SpanChoice spans = {.tiles = DivideUp(tiled.n * size, lane_tile_bytes)};
  if (tiled.block_tile_depth > 0) {
    spans.multiple = tiled.block_tile_depth;
    spans.fewest = DivideUp(kSpanBytesPerWord * std::max(shape.words, 1), lane_tile_bytes);
    // With no states to merge, the smallest units keep the blocks closest together in memory.
    const int64_t units = shape.writes() ? kTargetTiledUnitsToWrite : kTargetTiledUnits;
    spans.wanted =
        shape.words == 0 ? tiled.block_tile_depth : DepthFor(shape.bytes, units, kBlockTileThreads);
  }
  AddSpans(tiled, spans, layout);
  layout.totals.unit_bytes = std::max(layout.totals.unit_bytes, UnitBytes(tiled, size, shape));
}

}  // namespace blasd::engine
