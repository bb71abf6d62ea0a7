#include "engine/plan/geometry.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

namespace blasd::engine {
namespace {

// A "ratio" below is a job's time over the time just to move its bytes. Unless a figure says
// otherwise, it is from blasd_bench, for 1 GiB of f32 on an H200.

// Finishing an item costs as much as reading a tile or two, so each lane reads several tiles of a
// row. Rows of 1024 have a ratio of 1.05 with four. With eight it is 1.07, because a group is then
// so small that it reads half a cache line at a time.
constexpr int64_t kTilesPerLane = 4;
// With a query, each lane also reads shared memory, and fewer lanes do better: cosines have a ratio
// of 1.16 with eight tiles and 1.18 with four. The same holds where an item has many words.
constexpr int64_t kTilesPerBusyLane = 8;
// The lanes of a column are in different waves, and finish it through shared memory.
constexpr int64_t kTilesPerLaneOfColumns = 8;
// The smallest group that reads. Rows of 1024 f16 have a ratio of 1.15 with four lanes and 1.37
// with two.
constexpr int64_t kMinLanes = 4;
// A pass that writes has more to do for each tile, and gains less from several. On an H100, scal +
// nrm2 + iamax of bf16 rows of 768 has a ratio of 1.09 with two tiles for each of eight lanes, and
// 1.18 with one for each of 16. Rows that start inside a cache line are best written by a whole
// wave: f32 rows of 1000 have a ratio of 1.02 with 32 lanes and 1.07 with 16. With gaps between the
// elements, one tile is best: axpy + nrm2 of f32 then has a ratio of 1.13 rather than 1.20.
constexpr int64_t kTilesPerLaneToWrite = 2;
constexpr int64_t kMinLanesToWrite = 8;
// That is unless it leaves their tiles emptier than this: bf16 rows of 1218 have a ratio of 1.13
// with eight lanes, and 1.49 with 32.
constexpr double kLeastFillToWrite = 0.75;
// A row that is written by several waves takes half as many if it fills less of their tiles than
// this, since its last waves would be idle. On an H100, axpy + nrm2 of f32 rows of 9233 then has a
// ratio of 1.05 rather than 1.13.
constexpr double kLeastFillOfWaves = 0.85;
// The rows that a block multiplies with one stretch of a long query, which they then find in L1. On
// an H100, 1000 f32 rows have a ratio of 1.21 that way, and 1.34 with a block to each.
constexpr int64_t kRowsPerLongQuery = 8;
constexpr int64_t kMinRowsToShareQuery = 64;
// The columns that a block reads side by side, and twice as many of up to 32 bits. On an H100, nrm2
// + iamax of f32 has a ratio of 1.15 with 64 and 1.23 with 32, and of f64 1.15 and 1.13.
constexpr int64_t kColumnsPerBlock = 32;
// Columns that must stay on chip may go down to this, which still fills a 32-byte sector of f32.
constexpr int64_t kMinColumnsPerBlock = 8;

// Rows under 2 KiB use the short-row kernel, which is 20% faster at 301 f32 and 5% slower at 513.
constexpr int64_t kShortBelowPackets = 128;
// In that kernel, and in one that writes, a row of up to this many packets goes to a single lane.
// For reading, one lane is 26% faster than two at 16 f32, and 24% slower at 32.
constexpr int64_t kMaxPacketsAlone = 6;
// The short-row kernel takes more units at a time, so that every lane of a group gets an item to
// finish. Rows of 257 have a ratio of 1.37 with this many draws in a launch, and 1.43 with twice as
// many.
constexpr int64_t kTargetShortDraws = 4096;
constexpr int64_t kMaxShortUnitsPerDraw = 64;

// Long items are cut into spans until a launch has about this many units. nrm2 then has a ratio of
// 1.057. With half as many it is 1.074, as the last units run on an emptying GPU, and with twice as
// many it is 1.064, as there are more states to merge.
constexpr int64_t kTargetUnits = 4096;
// But a span has this many tiles for each thread if that still fills the GPU. On an H100, 448
// tensors of 256 KiB are clipped in 150 us that way, and in 174 us with one tile.
constexpr int64_t kDepthToRead = 8;
constexpr int64_t kDepthToWrite = 4;
// A write with no states to merge has shorter spans in large pieces, which keeps the blocks closer
// together in memory. On an H100, normalize of one vector has a ratio of 1.02 with one tile, and
// 1.04 with eight. In smaller pieces a block must bind another piece for each unit: GPT-2's
// gradients are clipped in 522 us with two tiles, and in 541 us with one.
constexpr int64_t kLeastBytesForOneTile = 16 << 20;
constexpr int64_t kLeastBytesForTwoTiles = 1 << 20;
// In a piece that is most of its launch, the last sixteenth of each item has spans of a quarter the
// length, so that blocks run out of work together. That makes scal 1% faster.
constexpr int64_t kTaperShare = 16;
constexpr int64_t kTaperRatio = 4;
// For the same reason, the pieces in the last eighth of a list never get longer spans than usual.
constexpr int64_t kListTaperShare = 8;
// Merging an item's spans takes about as long as a lane needs to read this many tiles, so a shorter
// item is not cut.
constexpr int64_t kTilesPerFinish = 4;
// The states of shorter spans could take more scratch than the 4% of its data that a job may have.
constexpr int64_t kMinSpanBytes = 4096;
constexpr int64_t kStatesPerFinishLane = 4;

// A block takes up to four small units at a time. A pass that writes takes one, so that the blocks
// stay close together in memory: scal + nrm2 + iamax of rows of 1000 has a ratio of 1.03 rather
// than 1.09 on an H100. So does one with block tiles, which draws while it waits for them.
// That does not pay if a block then has to bind a new piece for most units, unless it only writes.
constexpr int64_t kMinUnitsPerPieceToDrawSingly = 256;
constexpr int64_t kMinUnitsPerPieceToWriteSingly = 32;
constexpr int64_t kTargetDraws = 8192;
constexpr int64_t kMaxUnitsPerDraw = 4;
// More blocks than any GPU holds at once. A back end may launch fewer.
constexpr int64_t kMaxBlocks = 4096;

// The most tiles that a lane takes from one unit. Rounding can double it, and the smallest elements
// have two bytes.
constexpr int64_t kMaxDepth = 128;
static_assert(kMaxUnitsPerDraw * 2 * kMaxDepth * kernels::kBlockThreads * kernels::kLaneTileBytes /
                  2 <=
              kernels::kMaxDrawElements);
static_assert(kMaxShortUnitsPerDraw <= kMaxUnitsPerDraw * kMaxDepth,
              "A short unit has one tile a lane.");

int64_t RoundDownToPowerOfTwo(int64_t value) {
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(value)));
}
uint8_t Log2(int64_t power) { return std::countr_zero(static_cast<uint64_t>(power)); }

// The tiles of a single lane that an item fills.
int64_t LaneTiles(const ValidPiece& piece) {
  const int64_t per_tile = kernels::kLaneTileBytes / SizeOf(piece.type);
  return std::max<int64_t>(DivideUp(HeadOf(piece) + piece.n, per_tile), 1);
}

// Whether a short item is best loaded element by element. One that could fit in a packet would
// otherwise take two, and a view's complex elements may lie across packets.
bool IsGathered(const ValidPiece& piece) {
  return piece.inc != 1 || piece.skew % SizeOf(piece.type) != 0 ||
         (HeadOf(piece) > 0 && piece.n * SizeOf(piece.type) <= kernels::kPacketBytes);
}

int64_t PacketsOf(const ValidPiece& piece) {
  return DivideUp(((IsGathered(piece) ? 0 : HeadOf(piece)) + piece.n) * SizeOf(piece.type),
                  kernels::kPacketBytes);
}

int64_t ColumnsPerBlock(const ValidPiece& piece, int64_t most) {
  return IsColumns(piece) ? std::min(most, RoundUpToPowerOfTwo(piece.count)) : 1;
}

bool IsShort(const PassShape& shape) { return shape.kind == kernels::KernelKind::kShort; }

int64_t MostLanes(const ValidPiece& piece, const PassShape& shape) {
  if ((shape.kind == kernels::KernelKind::kPaired || shape.reproducible) && shape.repeats_y &&
      shape.tiles_on_chip == 0 && !IsColumns(piece) && piece.count >= kMinRowsToShareQuery) {
    return kernels::kBlockThreads / kRowsPerLongQuery;
  }
  const int64_t columns = kColumnsPerBlock * (SizeOf(piece.type) <= 4 ? 2 : 1);
  return kernels::kBlockThreads / ColumnsPerBlock(piece, columns);
}

// The tiles that each thread should take from a unit.
int64_t DepthOf(const PassShape& shape) {
  return DepthFor(shape.bytes, kTargetUnits, kernels::kBlockThreads);
}

// The same, if there are only as many units as a GPU runs at once.
int64_t DepthOfOneRound(const PassShape& shape) {
  return DepthFor(shape.bytes, kernels::kMaxSmallUnits, kernels::kBlockThreads);
}

// These give the tiles that each thread should take from a span of `piece`.
int64_t SpanDepthToWrite(const ValidPiece& piece, const PassShape& shape) {
  const int64_t bytes = piece.n * piece.count * SizeOf(piece.type);
  if (shape.words == 0 && bytes >= kLeastBytesForOneTile) return 1;
  if (shape.words == 0 && bytes >= kLeastBytesForTwoTiles) return 2;
  // On an H100, scal + nrm2 + iamax of columns has a ratio of 1.19 so, and otherwise 1.27.
  const int64_t depth = DepthOf(shape) / (IsColumns(piece) ? 2 : 1);
  return std::max(depth, std::min(DepthOfOneRound(shape), kDepthToWrite));
}

int64_t SpanDepthToRead(const ValidPiece& piece, int64_t first_element, const PassShape& shape) {
  int64_t depth = DepthOf(shape);
  if (first_element * SizeOf(piece.type) < shape.bytes - shape.bytes / kListTaperShare) {
    // Each of these makes a span take longer to finish.
    if (shape.reproducible) depth *= 2;
    if (shape.has_many_words()) depth *= 2;
  }
  return std::clamp(depth, std::min(DepthOfOneRound(shape), kDepthToRead), kMaxDepth);
}

int64_t TilesPerLane(const ValidPiece& piece, const PassShape& shape) {
  if (IsColumns(piece)) return kTilesPerLaneOfColumns;
  if (shape.writes()) return piece.inc == 1 ? kTilesPerLaneToWrite : 1;
  return shape.query_words > 0 || shape.has_many_words() ? kTilesPerBusyLane : kTilesPerLane;
}

// The share of their tiles that an item fills, with this many lanes.
double FillOf(const ValidPiece& piece, int64_t lanes) {
  return static_cast<double>(LaneTiles(piece)) /
         static_cast<double>(DivideUp(LaneTiles(piece), lanes) * lanes);
}

int64_t FewestLanesToWrite(const ValidPiece& piece) {
  if (piece.inc != 1) return 2 * kMinLanesToWrite;
  if (piece.stride * SizeOf(piece.type) % kGpuCacheLineBytes == 0) return kMinLanesToWrite;
  int64_t lanes = kernels::kWaveLanes;
  while (lanes > kMinLanesToWrite && FillOf(piece, lanes) < kLeastFillToWrite) lanes /= 2;
  return lanes;
}

int64_t FewestLanes(const ValidPiece& piece, const PassShape& shape) {
  if (IsColumns(piece)) return 1;
  if (shape.writes()) return FewestLanesToWrite(piece);
  // Each lane repeats the finish, which outweighs a few tiles. On an H100, a check of bf16 rows of
  // 1161 has a ratio of 1.34 with four lanes, and 1.59 with eight.
  if (shape.has_many_words() && !shape.reproducible &&
      LaneTiles(piece) < 2 * kMinLanes * kTilesPerLane) {
    return kMinLanes;
  }
  if (piece.inc != 1) return 2 * kMinLanes;
  const int64_t stride = piece.stride * SizeOf(piece.type);
  // Reproducible sums of 16-bit data are limited by their instructions, and each lane repeats those
  // that finish the item.
  const int64_t lanes = shape.reproducible && SizeOf(piece.type) == 2 ? kMinLanes / 2 : kMinLanes;
  // Twice as many where a group's packets would lie across two halves of a line. On an H100, a
  // query of f32 rows of 200 has a ratio of 1.05 with eight lanes, and 1.24 with four.
  return stride % (kMinLanes * kernels::kPacketBytes) == 0 ? lanes : 2 * lanes;
}

int64_t WantedLanes(const ValidPiece& piece, const PassShape& shape) {
  const int64_t lanes = RoundDownToPowerOfTwo(
      DivideUp(LaneTiles(piece), std::min(DepthOf(shape), TilesPerLane(piece, shape))));
  const bool idles_waves = shape.writes() && piece.inc == 1 && lanes > kernels::kWaveLanes &&
                           FillOf(piece, lanes) < kLeastFillOfWaves;
  return idles_waves ? lanes / 2 : lanes;
}

int64_t ChooseLanes(const ValidPiece& piece, const PassShape& shape) {
  const int64_t for_one_tile = RoundUpToPowerOfTwo(LaneTiles(piece));
  if (IsShort(shape) && IsGathered(piece)) return 1;
  const bool crowded = piece.count > 1 && piece.inc == 1 && PacketsOf(piece) > kMaxPacketsAlone;
  if (crowded && for_one_tile == 1 && (IsShort(shape) || shape.writes())) return 2;
  if (IsShort(shape)) return for_one_tile;
  if (shape.tiles_on_chip > 0) return DivideUp(for_one_tile, shape.tiles_on_chip);
  const int64_t wanted = WantedLanes(piece, shape);
  const int64_t fewest = FewestLanes(piece, shape);
  const int64_t to_fill_a_block = kernels::kBlockThreads / RoundUpToPowerOfTwo(piece.count);
  return std::min(
      {for_one_tile, std::max({fewest, wanted, to_fill_a_block}), MostLanes(piece, shape)});
}

int64_t LanesToFinish(int64_t spans) {
  return std::min<int64_t>(RoundUpToPowerOfTwo(DivideUp(spans, kStatesPerFinishLane)),
                           kernels::kBlockThreads);
}

// An item is `spans` of `tiles`, and then `short_spans` of `short_tiles`.
struct Cut {
  int64_t spans = 1;
  int64_t tiles = 0;
  int64_t short_spans = 0;
  int64_t short_tiles = 0;
};

// It counts tiles in the multiples that `choice` asks for.
Cut ChooseCut(const SpanChoice& choice, int64_t groups) {
  const int64_t tiles = DivideUp(choice.tiles, choice.multiple);
  if (choice.wanted == 0 || choice.tiles <= kTilesPerFinish) return {.tiles = tiles};
  const int64_t fewest_tiles = DivideUp(choice.fewest, choice.multiple);
  const int64_t wanted = std::max(DivideUp(choice.wanted, choice.multiple), fewest_tiles);
  Cut cut;
  cut.tiles = DivideUp(tiles, std::max<int64_t>(tiles / wanted, 1));
  cut.spans = DivideUp(tiles, cut.tiles);
  cut.short_tiles = std::max(cut.tiles / kTaperRatio, fewest_tiles);
  const int64_t long_spans =
      (cut.spans - cut.spans / kTaperShare) / cut.short_tiles * cut.short_tiles;
  if (groups * cut.spans < kTargetUnits / 4 || cut.short_tiles >= cut.tiles || long_spans == 0)
    return cut;
  cut.spans = long_spans;
  cut.short_spans = DivideUp(std::max<int64_t>(tiles - cut.spans * cut.tiles, 0), cut.short_tiles);
  return cut;
}

}  // namespace

bool IsColumns(const ValidPiece& piece) {
  return piece.stride != 0 && std::abs(piece.stride) < std::abs(piece.inc);
}

void SetOperand(int operand, const ValidPiece& piece, kernels::TiledPiece& tiled) {
  const int64_t size = SizeOf(piece.type);
  tiled.strides[operand] = {piece.start * size, piece.inc * size, piece.stride * size};
  if ((piece.skew + piece.start * size) % kernels::kPacketBytes == 0) tiled.aligned |= 1 << operand;
}

int64_t HeadOf(const ValidPiece& piece) {
  if (piece.inc != 1 || IsPartial(piece.type)) return 0;
  const int64_t per_packet = kernels::kPacketBytes / SizeOf(piece.type);
  if (piece.stride % per_packet != 0) return per_packet - 1;
  return (piece.skew / SizeOf(piece.type) + piece.start) % per_packet;
}

int64_t TilesToHold(const ValidBatch& pieces) {
  if (IsJoinedList(pieces)) return INT64_MAX;  // Its pieces go to different blocks.
  int64_t tiles = 0;
  for (const ValidPiece& piece : pieces) {
    const int64_t most_lanes = kernels::kBlockThreads / ColumnsPerBlock(piece, kMinColumnsPerBlock);
    tiles = std::max(tiles, DivideUp(LaneTiles(piece), most_lanes));
  }
  return tiles;
}

bool AreShort(const ValidBatch& pieces) {
  return std::ranges::all_of(pieces, [](const ValidPiece& piece) {
    const int64_t most = IsGathered(piece) ? kernels::kPacketsPerLane : kShortBelowPackets - 1;
    return piece.n > 0 && piece.count <= INT32_MAX && PacketsOf(piece) <= most;
  });
}

void AddTiledPiece(const ValidPiece& piece, const PassShape& shape, kernels::TiledPiece tiled,
                   Layout& layout) {
  const int64_t lanes = ChooseLanes(piece, shape);
  const int64_t items_per_unit = kernels::kBlockThreads / lanes;

  const int64_t tiles = std::max<int64_t>(DivideUp(LaneTiles(piece), lanes), shape.tiles_on_chip);
  tiled.unit_items = items_per_unit;
  tiled.lane_shift = Log2(lanes);
  tiled.wave_shift = Log2(std::min<int64_t>(lanes, kernels::kWaveLanes));
  const bool has_gaps = piece.inc != 1 && !IsColumns(piece) && shape.query_words == 0;
  tiled.step_shift = has_gaps ? tiled.wave_shift : 0;
  tiled.spread_shift = IsColumns(piece) ? Log2(items_per_unit) : 0;
  // Only the short-row kernel reads these. They are set for every pass, so that a pass that reads a
  // list of short items can share its table of pieces with one that writes them.
  const auto per_lane = [](int64_t packets) {
    return std::min<int64_t>(packets, kernels::kPacketsPerLane);
  };
  tiled.packets = per_lane(DivideUp(PacketsOf(piece), lanes));
  tiled.whole_packets = per_lane(piece.n * SizeOf(piece.type) / kernels::kPacketBytes / lanes);
  tiled.gathers = IsGathered(piece);

  const int64_t depth = shape.writes() ? SpanDepthToWrite(piece, shape)
                                       : SpanDepthToRead(piece, tiled.first_element, shape);
  AddSpans(tiled,
           {.tiles = tiles,
            .wanted = lanes < MostLanes(piece, shape) ? 0 : depth,
            .fewest = DivideUp(kMinSpanBytes, lanes * kernels::kLaneTileBytes)},
           layout);
}

int64_t DepthFor(int64_t bytes, int64_t units, int threads) {
  return std::clamp<int64_t>(DivideUp(bytes, units * threads * kernels::kLaneTileBytes), 1,
                             kMaxDepth);
}

void AddSpans(kernels::TiledPiece tiled, const SpanChoice& spans, Layout& layout) {
  Totals& totals = layout.totals;
  const int64_t groups = DivideUp(tiled.count, tiled.items_per_unit());
  tiled.first_unit = totals.units;
  tiled.first_state = totals.states;
  tiled.first_finish_unit = totals.finish_units;

  const Cut cut = ChooseCut(spans, groups);
  tiled.tiles = static_cast<int32_t>(cut.tiles * spans.multiple);
  tiled.spans = static_cast<int32_t>(cut.spans + cut.short_spans);
  if (tiled.spans > 1) {
    const int64_t finish_lanes = LanesToFinish(tiled.spans);
    tiled.finish_lane_shift = Log2(finish_lanes);
    totals.states += static_cast<int32_t>(tiled.count * tiled.spans);
    totals.finish_units +=
        static_cast<int32_t>(DivideUp(tiled.count, kernels::kBlockThreads / finish_lanes));
  }
  layout.pieces.push_back(tiled);
  totals.units += groups * cut.spans;
  if (cut.short_spans == 0) return;

  // The short spans' states follow the others', and the piece above finishes them all.
  tiled.tiles = static_cast<int32_t>(cut.short_tiles * spans.multiple);
  tiled.first_span = static_cast<int32_t>(cut.spans * cut.tiles / cut.short_tiles);
  tiled.first_state += static_cast<int32_t>(cut.spans) - tiled.first_span;
  tiled.first_unit = totals.units;
  tiled.first_finish_unit = totals.finish_units;
  layout.pieces.push_back(tiled);
  totals.units += groups * cut.short_spans;
}

void JoinSpans(Layout& layout) {
  Totals& totals = layout.totals;
  totals.states = static_cast<int32_t>(totals.units);
  totals.finish_units = 1;
  for (kernels::TiledPiece& piece : layout.pieces) {
    piece.spans = totals.states;
    piece.first_state = static_cast<int32_t>(piece.first_unit) - piece.first_span;
    piece.first_finish_unit = 1;
  }
  layout.pieces.front().first_finish_unit = 0;
  layout.pieces.front().finish_lane_shift = Log2(LanesToFinish(totals.states));
}

int32_t UnitsPerDraw(int64_t units, int pieces, const PassShape& shape) {
  const bool draws_singly = shape.writes() || shape.kind == kernels::KernelKind::kBlockTile;
  const int64_t fewest =
      shape.words == 0 ? kMinUnitsPerPieceToWriteSingly : kMinUnitsPerPieceToDrawSingly;
  if (draws_singly && units >= fewest * pieces) return 1;
  const int64_t most = IsShort(shape) ? kMaxShortUnitsPerDraw : kMaxUnitsPerDraw;
  return static_cast<int32_t>(RoundDownToPowerOfTwo(
      std::clamp<int64_t>(units / (IsShort(shape) ? kTargetShortDraws : kTargetDraws), 1, most)));
}

uint32_t BlocksFor(int64_t units) { return std::min(RoundUpToPowerOfTwo(units), kMaxBlocks); }

}  // namespace blasd::engine
