#include "server/plan/geometry.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

namespace blasd::server {
namespace {

int64_t Env(const char* name, int64_t otherwise) {  // TUNE
  const char* text = std::getenv(name);
  return text != nullptr ? std::atoll(text) : otherwise;
}

// A group this wide merges with shuffles alone, so it grows past this only to make more units.
constexpr int64_t kShuffleLanes = 32;
// Columns that a block reads side by side: a 128-byte line of f32.
constexpr int64_t kColumnsAbreast = 32;
// The fewest that still fill a 32-byte sector of f32, for columns that must stay on chip.
constexpr int64_t kMinColumnsAbreast = 8;
// Long items are cut until a launch has about this many units.
const int64_t kTargetUnits = Env("TUNE_UNITS", 4096);
const int64_t kMaxBlocks = Env("TUNE_BLOCKS", 4096);
// A shorter span's partial results could pass 4% of its size.
constexpr int64_t kMinSpanBytes = 4096;
constexpr int64_t kPartialsPerFinishLane = 4;

int64_t DivideUp(int64_t a, int64_t b) { return (a + b - 1) / b; }
int64_t RoundUpToPowerOfTwo(int64_t value) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(value)));
}
uint8_t Log2(int64_t power) { return std::countr_zero(static_cast<uint64_t>(power)); }

// Whether neighbouring items are closer than an item's own elements.
bool IsColumns(const Grid& grid) {
  return grid.stride != 0 && std::abs(grid.stride) < std::abs(grid.inc);
}

// The tiles of a single lane that an item fills. A contiguous one starts with the rest of the
// aligned vector that holds its first element.
int64_t LaneTiles(const Grid& grid, bool paired) {
  const int64_t per_vector = kernels::kVectorBytes / SizeOf(grid.type);
  int64_t head = 0;
  if (grid.inc == 1) {
    head = grid.stride % per_vector == 0 ? grid.start % per_vector : per_vector - 1;
  }
  return std::max<int64_t>(DivideUp(grid.n + head, per_vector * kernels::VectorsPerLane(paired)),
                           1);
}

int64_t Abreast(const Grid& grid, int64_t most) {
  return IsColumns(grid) ? std::min(most, RoundUpToPowerOfTwo(grid.count)) : 1;
}

}  // namespace

int ThreadsToHold(const Grids& grids, bool paired) {
  int64_t threads = kernels::kBlockThreads;
  for (const Grid& grid : grids) {
    threads = std::max(
        threads, RoundUpToPowerOfTwo(LaneTiles(grid, paired)) * Abreast(grid, kMinColumnsAbreast));
  }
  return threads <= kernels::kMaxThreads ? static_cast<int>(threads) : 0;
}

void ChooseGeometry(const Grid& grid, const Tiling& tiling, kernels::Segment& segment,
                    UnitCounts& counts) {
  const int64_t lane_tile_bytes =
      int64_t{kernels::kVectorBytes} * kernels::VectorsPerLane(tiling.paired);
  const int64_t lane_tiles = LaneTiles(grid, tiling.paired);
  // The tiles that each thread should take from a unit.
  const int64_t depth = DivideUp(tiling.bytes + 1, kTargetUnits * tiling.threads * lane_tile_bytes);

  int64_t lanes = RoundUpToPowerOfTwo(lane_tiles);
  if (!tiling.on_chip) {
    const int64_t for_depth = RoundUpToPowerOfTwo(DivideUp(lane_tiles, depth));
    lanes = std::min({lanes, std::max(kShuffleLanes, for_depth),
                      tiling.threads / Abreast(grid, kColumnsAbreast)});
  }
  const int64_t tiles = DivideUp(lane_tiles, lanes);
  const int64_t span_tiles = std::max(depth, DivideUp(kMinSpanBytes, lanes * lane_tile_bytes));
  const int64_t spans = std::max<int64_t>(tiles / span_tiles, 1);
  const int64_t items_per_unit = tiling.threads / lanes;

  segment.tiles = static_cast<int32_t>(DivideUp(tiles, spans));
  segment.spans = static_cast<int32_t>(DivideUp(tiles, segment.tiles));
  segment.lane_shift = Log2(lanes);
  segment.spread_shift = IsColumns(grid) ? Log2(items_per_unit) : 0;
  segment.first_unit = counts.units;
  segment.first_partial = counts.partials;
  segment.first_finish_unit = counts.finish_units;
  counts.units += DivideUp(grid.count, items_per_unit) * segment.spans;
  if (segment.spans == 1) return;

  const int64_t finish_lanes = std::min<int64_t>(
      RoundUpToPowerOfTwo(DivideUp(segment.spans, kPartialsPerFinishLane)), tiling.threads);
  segment.finish_lane_shift = Log2(finish_lanes);
  counts.partials += static_cast<int32_t>(grid.count * segment.spans);
  counts.finish_units += static_cast<int32_t>(DivideUp(grid.count, tiling.threads / finish_lanes));
}

uint32_t BlocksFor(int64_t units) { return std::min(RoundUpToPowerOfTwo(units), kMaxBlocks); }

}  // namespace blasd::server
