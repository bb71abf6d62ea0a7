#include "engine/plan/geometry.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

namespace blasd::engine {
namespace {

// The figures are times over the floor for 1 GiB of f32 on an H200, as blasd_bench measures them.

// Finishing an item costs as much as a tile or two, so a lane takes several tiles of a row. Rows of
// 1024 take 1.05 with four, and 1.07 with eight, whose groups read only half a cache line at a
// time.
constexpr int64_t kTilesPerLane = 4;
// Fewer lanes read less of a query: cosines take 1.16 with eight tiles, and 1.18 with four.
constexpr int64_t kTilesPerLaneWithQuery = 8;
// Rows of 1024 f16 take 1.15 with four lanes, and 1.37 with two.
constexpr int64_t kMinLanes = 4;
// Writes want each wave on one stretch of memory: scal takes 1.09 with 32 lanes, and 1.14 with 16.
constexpr int64_t kMinLanesToWrite = kernels::kWaveLanes;
// Columns that a block reads side by side: a 128-byte line of f32.
constexpr int64_t kColumnsAbreast = 32;
// The fewest that still fill a 32-byte sector of f32, for columns that must stay on chip.
constexpr int64_t kMinColumnsAbreast = 8;

// Rows of fewer vectors are short. Rows of 301 take 1.22 so, and 1.53 otherwise; those of 513 take
// 1.45 so, and 1.38 otherwise.
constexpr int64_t kShortBelowVectors = 128;
// Rows of 16 take 1.18 with one lane, and 1.60 with two; those of 32 take 1.58, and 1.27.
constexpr int64_t kMaxVectorsAlone = 6;
// Their tickets are longer, so that each lane of a group gets an item to finish: rows of 257 take
// 1.37 so, and 1.43 with twice as many.
constexpr int64_t kTargetShortTickets = 4096;
constexpr int64_t kMaxShortUnitsPerTicket = 64;

// Long items are cut until a launch has about this many units. nrm2 takes 1.057 so, 1.074 with half
// as many, whose last ones run alone, and 1.064 with twice as many to merge.
constexpr int64_t kTargetUnits = 4096;
// In a piece that is most of its launch, the last share of each item has shorter spans, so that
// blocks run out of work together: scal takes 1.09 so, and 1.10 without.
constexpr int64_t kTaperShare = 16;
constexpr int64_t kTaperRatio = 4;
// Finishing split items takes about as long as a lane needs for this many tiles.
constexpr int64_t kTilesPerFinish = 4;
// A shorter span's partial results could pass 4% of its size.
constexpr int64_t kMinSpanBytes = 4096;
constexpr int64_t kPartialsPerFinishLane = 4;

// Small units are taken a few at a time: rows of 1024 that are scaled take 1.09 by fours, and 1.12
// singly. Those that stay on chip are not: rows of 128 take 1.12 by fours, and 1.09 singly.
constexpr int64_t kTargetTickets = 8192;
constexpr int64_t kMaxUnitsPerTicket = 4;
// More than any GPU holds at once. A back end may launch fewer.
constexpr int64_t kMaxBlocks = 4096;

// Tiles to a lane in a unit. Rounding can double it, and the smallest elements have two bytes.
constexpr int64_t kMaxDepth = 128;
static_assert(kMaxUnitsPerTicket * 2 * kMaxDepth * kernels::kBlockThreads *
                  kernels::kLaneTileBytes / 2 <=
              kernels::kMaxTicketElements);
static_assert(kMaxShortUnitsPerTicket <= kMaxUnitsPerTicket * kMaxDepth, "Those have one tile.");

int64_t DivideUp(int64_t a, int64_t b) { return (a + b - 1) / b; }
int64_t RoundUpToPowerOfTwo(int64_t value) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(value)));
}
int64_t RoundDownToPowerOfTwo(int64_t value) {
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(value)));
}
uint8_t Log2(int64_t power) { return std::countr_zero(static_cast<uint64_t>(power)); }

// Whether neighbouring items are closer than an item's own elements.
bool IsColumns(const Grid& grid) {
  return grid.stride != 0 && std::abs(grid.stride) < std::abs(grid.inc);
}

// The tiles of a single lane that an item fills.
int64_t LaneTiles(const Grid& grid) {
  const int64_t per_tile = kernels::kLaneTileBytes / SizeOf(grid.type);
  return std::max<int64_t>(DivideUp(HeadOf(grid) + grid.n, per_tile), 1);
}

// Whether a short item is best loaded element by element. One that could fit in a vector would
// otherwise take two.
bool IsGathered(const Grid& grid) {
  return grid.inc != 1 || (HeadOf(grid) > 0 && grid.n * SizeOf(grid.type) <= kernels::kVectorBytes);
}

int64_t VectorsOf(const Grid& grid) {
  return DivideUp(((IsGathered(grid) ? 0 : HeadOf(grid)) + grid.n) * SizeOf(grid.type),
                  kernels::kVectorBytes);
}

int64_t Abreast(const Grid& grid, int64_t most) {
  return IsColumns(grid) ? std::min(most, RoundUpToPowerOfTwo(grid.count)) : 1;
}

int64_t MostLanes(const Grid& grid) {
  return kernels::kBlockThreads / Abreast(grid, kColumnsAbreast);
}

// The tiles that each thread should take from a unit.
int64_t DepthOf(const Tiling& tiling) {
  constexpr int64_t kBlockTileBytes = int64_t{kernels::kBlockThreads} * kernels::kLaneTileBytes;
  return std::clamp<int64_t>(DivideUp(tiling.bytes, kTargetUnits * kBlockTileBytes), 1, kMaxDepth);
}

int64_t ChooseLanes(const Grid& grid, const Tiling& tiling) {
  const int64_t for_one_tile = RoundUpToPowerOfTwo(LaneTiles(grid));
  if (tiling.short_items) {
    if (IsGathered(grid)) return 1;
    const bool crowded = grid.count > 1 && VectorsOf(grid) > kMaxVectorsAlone;
    return std::max<int64_t>(for_one_tile, crowded ? 2 : 1);
  }
  if (tiling.tiles_on_chip > 0) return DivideUp(for_one_tile, tiling.tiles_on_chip);
  const int64_t wanted = RoundDownToPowerOfTwo(DivideUp(
      LaneTiles(grid),
      std::min(DepthOf(tiling), tiling.has_query ? kTilesPerLaneWithQuery : kTilesPerLane)));
  const int64_t fewest = tiling.writes ? kMinLanesToWrite : kMinLanes;
  const int64_t to_fill_a_block = kernels::kBlockThreads / RoundUpToPowerOfTwo(grid.count);
  return std::min({for_one_tile, std::max({fewest, wanted, to_fill_a_block}), MostLanes(grid)});
}

// An item is `spans` of `tiles`, and then `short_spans` of `short_tiles`.
struct Cut {
  int64_t spans = 1;
  int64_t tiles = 0;
  int64_t short_spans = 0;
  int64_t short_tiles = 0;
};

Cut ChooseCut(const Grid& grid, const Tiling& tiling, int64_t lanes, int64_t tiles,
              int64_t groups) {
  if (lanes < MostLanes(grid) || tiles <= kTilesPerFinish) return {.tiles = tiles};
  const int64_t fewest_tiles = DivideUp(kMinSpanBytes, lanes * kernels::kLaneTileBytes);
  Cut cut;
  cut.tiles =
      DivideUp(tiles, std::max<int64_t>(tiles / std::max(DepthOf(tiling), fewest_tiles), 1));
  cut.spans = DivideUp(tiles, cut.tiles);
  cut.short_tiles = std::max(cut.tiles / kTaperRatio, fewest_tiles);
  const int64_t long_spans =
      (cut.spans - cut.spans / kTaperShare) / cut.short_tiles * cut.short_tiles;
  if (groups * cut.spans < kTargetUnits / 2 || cut.short_tiles >= cut.tiles || long_spans == 0)
    return cut;
  cut.spans = long_spans;
  cut.short_spans = DivideUp(std::max<int64_t>(tiles - cut.spans * cut.tiles, 0), cut.short_tiles);
  return cut;
}

}  // namespace

int64_t HeadOf(const Grid& grid) {
  if (grid.inc != 1) return 0;
  const int64_t per_vector = kernels::kVectorBytes / SizeOf(grid.type);
  return grid.stride % per_vector == 0 ? grid.start % per_vector : per_vector - 1;
}

int64_t TilesToHold(const Grids& grids) {
  int64_t tiles = 0;
  for (const Grid& grid : grids) {
    const int64_t most_lanes = kernels::kBlockThreads / Abreast(grid, kMinColumnsAbreast);
    tiles = std::max(tiles, DivideUp(LaneTiles(grid), most_lanes));
  }
  return tiles;
}

bool AreShort(const Grids& grids) {
  return std::ranges::all_of(grids, [](const Grid& grid) {
    const int64_t most = IsGathered(grid) ? kernels::kVectorsPerLane : kShortBelowVectors - 1;
    return grid.n > 0 && grid.count <= INT32_MAX && VectorsOf(grid) <= most;
  });
}

void AddSegment(const Grid& grid, const Tiling& tiling, kernels::Segment segment, Layout& layout) {
  Totals& totals = layout.totals;
  const int64_t lanes = ChooseLanes(grid, tiling);
  const int64_t items_per_unit = kernels::kBlockThreads / lanes;
  const int64_t groups = DivideUp(grid.count, items_per_unit);
  const int64_t tiles = std::max<int64_t>(DivideUp(LaneTiles(grid), lanes), tiling.tiles_on_chip);
  segment.lane_shift = Log2(lanes);
  segment.wave_shift = Log2(std::min<int64_t>(lanes, kernels::kWaveLanes));
  segment.spread_shift = IsColumns(grid) ? Log2(items_per_unit) : 0;
  // For every pass, so that one that reads a list of short items can share the table of one that
  // writes it.
  const auto per_lane = [](int64_t vectors) {
    return std::min<int64_t>(vectors, kernels::kVectorsPerLane);
  };
  segment.vectors = per_lane(DivideUp(VectorsOf(grid), lanes));
  segment.whole_vectors = per_lane(grid.n * SizeOf(grid.type) / kernels::kVectorBytes / lanes);
  segment.gathers = IsGathered(grid);
  segment.first_unit = totals.units;
  segment.first_partial = totals.partials;
  segment.first_finish_unit = totals.finish_units;

  const Cut cut = ChooseCut(grid, tiling, lanes, tiles, groups);
  segment.tiles = static_cast<int32_t>(cut.tiles);
  segment.spans = static_cast<int32_t>(cut.spans + cut.short_spans);
  if (segment.spans > 1) {
    const int64_t finish_lanes =
        std::min<int64_t>(RoundUpToPowerOfTwo(DivideUp(segment.spans, kPartialsPerFinishLane)),
                          kernels::kBlockThreads);
    segment.finish_lane_shift = Log2(finish_lanes);
    totals.partials += static_cast<int32_t>(grid.count * segment.spans);
    totals.finish_units +=
        static_cast<int32_t>(DivideUp(grid.count, kernels::kBlockThreads / finish_lanes));
  }
  layout.segments.push_back(segment);
  totals.units += groups * cut.spans;
  if (cut.short_spans == 0) return;

  // The short spans' partial results follow the others', and the segment above finishes them all.
  segment.tiles = static_cast<int32_t>(cut.short_tiles);
  segment.first_span = static_cast<int32_t>(cut.spans * cut.tiles / cut.short_tiles);
  segment.first_partial += static_cast<int32_t>(cut.spans) - segment.first_span;
  segment.first_unit = totals.units;
  segment.first_finish_unit = totals.finish_units;
  layout.segments.push_back(segment);
  totals.units += groups * cut.short_spans;
}

int32_t UnitsPerTicket(int64_t units, const Tiling& tiling) {
  if (tiling.tiles_on_chip > 0) return 1;
  const int64_t most = tiling.short_items ? kMaxShortUnitsPerTicket : kMaxUnitsPerTicket;
  return static_cast<int32_t>(RoundDownToPowerOfTwo(std::clamp<int64_t>(
      units / (tiling.short_items ? kTargetShortTickets : kTargetTickets), 1, most)));
}

uint32_t BlocksFor(int64_t units) { return std::min(RoundUpToPowerOfTwo(units), kMaxBlocks); }

}  // namespace blasd::engine
