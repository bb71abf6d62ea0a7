#include "engine/plan/choose_kernel.h"

#include <algorithm>
#include <optional>

#include "engine/plan/block_tile_geometry.h"
#include "kernels/run_table.h"

namespace blasd::engine {
namespace {

using kernels::KernelKind;

// A "ratio" is a job's time over the time just to move its bytes, for 1 GiB on an H100.

// Longer rows of 32-bit data are written faster from registers. normalize of f32 rows of 96 has a
// ratio of 1.01 there and 1.03 with block tiles, against 1.11 and 1.04 on rows of 64.
constexpr int64_t kMaxTinyBytes = 256;
// That is unless they start inside a cache line: scal + nrm2 + iamax of f32 rows of 140 has a ratio
// of 1.26 in registers and 1.04 with block tiles. On rows of 1000 it is 1.02 and 1.04.
constexpr int64_t kMaxUnalignedBytesToWrite = 3584;
// It is also unless they stay on chip, where they take a power of two of lanes, and fill less than
// this share of those. normalize of f32 rows of 1161 has a ratio of 1.20 in registers.
constexpr double kLeastFillOnChip = 0.75;
// Rows that start inside a cache line are read well by the short-row kernel, but from this length
// on they are not short: nrm2 + iamax of f64 rows of 268 has a ratio of 1.24 in registers and 1.07
// with block tiles.
constexpr int64_t kLeastUnalignedBytesToRead = 2048;
// A check of bf16 rows of 268, which fill less of their registers than this, has a ratio of 1.50
// there and 1.23 with block tiles. Elsewhere block tiles are mostly slower by 0.1 to 0.4.
constexpr double kLeastFillToCheck = 0.6;
// A query of bf16 rows has a ratio of 1.30 in registers and 1.18 with block tiles on rows of 200,
// against 1.06 and 1.11 on rows of 768.
// f32 rows of 268, which start inside a cache line, have 1.27 and 1.08.
constexpr int64_t kLeastQueryBytesInRegisters = 1024;
// The average for whole vectors, since a block takes longer to turn to a new piece with block
// tiles.
constexpr int64_t kLeastBytesPerVector = 128 << 10;
// 25 long f32 rows with one vector keep 78% of the lanes busy, and have a ratio of 1.28
// against 1.19.
constexpr double kLeastBusyShare = 0.9;

// The words that the second operand of a pass that only reads takes as a query, or 0 if it cannot
// be one. It has to be a single vector, repeated, that is only multiplied with the items
// and checked, and each item has to start a packet.
int QueryWords(const TaskList& list, const Pass& pass, int words, const StepList& steps) {
  if (!pass.paired() || list.sources[pass.sources[1]].pieces.size() != 1) return 0;
  const ValidPiece& piece = list.sources[pass.sources[1]].pieces.front();
  if (HeadOf(list.sources[pass.sources[0]].pieces.front()) > 0) return 0;
  if (piece.count == 1 || piece.stride != 0 || !kernels::CanBeQuery(piece.type)) return 0;
  if (steps.tile_steps > 1 && steps.steps[1].reductions != kernels::kCheckBit) return 0;

  const int64_t padded = kernels::QueryPackets(SizeOf(piece.type), piece.n) *
                         kernels::kPacketBytes / SizeOf(piece.type);
  const int64_t needed = (padded + kernels::kBlockThreads - 1) / kernels::kBlockThreads;
  return words + needed <= kernels::kMaxWords ? static_cast<int>(needed) : 0;
}

// Whether the steps read x, copy it to y, and from then on use y alone. One tile then serves as x
// and afterwards as y, which leaves registers for more waves.
bool MovesOneTile(const StepList& steps) {
  constexpr kernels::OpSet kPairedOps =
      kernels::OpsWhere([](const OpInfo& row) { return IsPaired(row.op); });
  int held = 0;
  for (const kernels::Step& step : steps.steps) {
    const bool writes = step.kind == kernels::StepKind::kWrite;
    if (!writes && step.kind != kernels::StepKind::kAccumulate) continue;
    if (writes && step.op == Op::kCopy && held == 0 && step.operand == 1) {
      held = 1;
    } else if (step.operand != held || (writes && (held == 0 || step.op != Op::kScal)) ||
               (step.reductions & kernels::kAllReductions & kPairedOps) != 0) {
      return false;
    }
  }
  return held == 1;
}

// Whether a pass that only reads takes nothing but checks and one dot product: dot in the step for
// its first operand, or a complex dotc in that for its second.
bool IsOneDot(const StepList& steps, const ValidBatch& pieces) {
  const auto reductions = [&](int step) {
    return step < steps.tile_steps ? steps.steps[step].reductions & kernels::kAllReductions : 0;
  };
  if (steps.tile_steps > 2) return false;
  if (reductions(0) == kernels::BitOf(Op::kDot)) return reductions(1) == 0;
  return reductions(0) == 0 && reductions(1) == kernels::BitOf(Op::kDotc) &&
         std::ranges::all_of(pieces, IsComplex, &ValidPiece::type);
}

// A piece that the block-tile kernel can run, and whether that beats tiles in registers. It mostly
// does for 16-bit data, which has the most work for each byte, and for items that would leave much
// of a tile empty. It has a higher cost for each reduction, and for each span.
class Candidate {
 public:
  Candidate(const ValidPiece& piece, const kernels::TiledPiece& tiled, const PassShape& shape)
      : piece_(piece), tiled_(tiled), shape_(shape) {}

  bool IsFaster(bool moves_one_tile) const {
    if (IsColumns(piece_)) return IsFasterOnColumns();
    // rot of a long bf16 vector has a ratio of 1.08, against 1.38 in registers. scal gains nothing.
    if (piece_.count == 1) return piece_.inc == 1 && tiled_.block_tile_depth > 0;
    // Rotations of complex tiles spill, and rot + nrm2 of c64 rows of 1000 then has a ratio
    // of 1.38.
    if (WritesBoth() && (tiled_.block_tile_depth == 0 || IsComplex(piece_.type))) return true;
    if (shape_.query_words > 0) return IsFasterWithQuery();
    if (tiled_.block_tile_depth > 0) {
      if (shape_.repeats_y) return IsPacked() || BusyShareOf(tiled_) >= kLeastBusyShare;
      return IsPacked() && HeadOf(piece_) > 0 && shape_.paired && shape_.writes() &&
             !moves_one_tile;
    }
    if (shape_.repeats_y) return true;
    if (shape_.paired && !moves_one_tile) {
      return 1 << tiled_.lane_shift < kernels::kWaveLanes || IsPacked() ||
             (shape_.writes() && StartInsideLines());
    }
    if (shape_.has_many_words() && !shape_.writes()) return IsFasterToCheck();
    return shape_.writes() ? IsFasterToWrite() : IsFasterToRead();
  }

 private:
  bool WritesBoth() const { return shape_.stores[0] && shape_.stores[1]; }
  bool IsPacked() const { return SizeOf(piece_.type) == 2; }
  bool IsRagged() const { return HeadOf(piece_) > 0 || piece_.inc > 1; }
  int64_t bytes() const { return piece_.n * SizeOf(piece_.type); }
  // For contiguous rows.
  bool StartInsideLines() const {
    return piece_.inc == 1 &&
           (HeadOf(piece_) > 0 || piece_.stride * SizeOf(piece_.type) % kGpuCacheLineBytes != 0);
  }
  // The share of a power of two of lanes that a row fills.
  double Fill() const {
    return static_cast<double>(bytes()) / static_cast<double>(RoundUpToPowerOfTwo(bytes()));
  }

  bool IsFasterOnColumns() const {
    if (tiled_.block_tile_depth == 0) return IsPacked() || shape_.repeats_y;
    if (IsPacked()) return !shape_.has_many_words() && (shape_.paired || !shape_.writes());
    return SizeOf(piece_.type) <= (shape_.repeats_y ? 8 : 4) && shape_.words <= 2;
  }

  bool IsFasterToWrite() const {
    if (IsPacked() || IsWide(piece_.type)) return true;
    if (shape_.tiles_on_chip > 0 && Fill() < kLeastFillOnChip) return true;
    return bytes() <= (StartInsideLines() ? kMaxUnalignedBytesToWrite : kMaxTinyBytes);
  }

  // Against a query that the other kernel keeps in shared memory.
  bool IsFasterWithQuery() const {
    if (piece_.inc > 1) return true;
    if (tiled_.block_tile_depth > 0) return false;
    if (bytes() < kLeastQueryBytesInRegisters) return true;
    return StartInsideLines() && (!IsPacked() || bytes() < 2 * kLeastQueryBytesInRegisters);
  }

  bool IsFasterToCheck() const {
    if (HeadOf(piece_) == 0) return false;
    if (!IsPacked()) return bytes() > kMaxTinyBytes / 2 && bytes() <= kMaxTinyBytes;
    return bytes() > 2 * kMaxTinyBytes && bytes() < kLeastUnalignedBytesToRead &&
           Fill() < kLeastFillToCheck;
  }

  bool IsFasterToRead() const {
    constexpr int kPacket = kernels::kPacketBytes;
    if (IsPacked() && !IsRagged()) return bytes() < kPacket;
    // The short-row kernel is as fast where one lane has a row of several packets.
    if (IsPacked()) return bytes() < 3 * kPacket || bytes() > 6 * kPacket;
    if (bytes() <= kMaxTinyBytes) return bytes() > 4 * kPacket;
    return StartInsideLines() && bytes() > kLeastUnalignedBytesToRead;
  }

  const ValidPiece& piece_;
  const kernels::TiledPiece& tiled_;
  const PassShape& shape_;
};

// All the pieces have to fit, and those that gain have to hold most of the bytes.
bool SuitsBlockTiles(const TaskList& list, const Pass& pass, const PassShape& shape,
                     bool moves_one_tile) {
  if (pass.sources[0] == kNone) return false;
  const ValidBatch& pieces = list.sources[pass.sources[0]].pieces;
  if (IsJoinedList(pieces)) return false;
  // A list of whole vectors can be long, and gains only if both operands are written.
  const auto is_lone = [](const ValidPiece& piece) { return piece.count == 1; };
  const int64_t lone = std::ranges::count_if(pieces, is_lone);
  if (lone > 0 && !(shape.stores[0] && shape.stores[1])) return false;
  if (shape.bytes < lone * kLeastBytesPerVector) return false;
  int64_t gaining = 0;
  for (size_t i = 0; i < pieces.size(); ++i) {
    const ValidPiece& piece = pieces[i];
    kernels::TiledPiece located = {.n = piece.n, .count = piece.count};
    for (int operand = 0; operand < (pass.paired() ? 2 : 1); ++operand) {
      SetOperand(operand, list.sources[pass.sources[operand]].pieces[i], located);
    }
    const std::optional<kernels::TiledPiece> tiled = ChooseBlockTiles(piece.type, shape, located);
    if (!tiled) return false;
    if (Candidate(piece, *tiled, shape).IsFaster(moves_one_tile)) {
      gaining += piece.n * piece.count * SizeOf(piece.type);
    }
  }
  return gaining > shape.bytes / 2;
}

KernelKind KindOf(const TaskList& list, const Pass& pass, const ValidBatch& pieces,
                  const PassShape& shape, const StepList& steps) {
  if (pass.merges) return KernelKind::kMerge;
  if (shape.reproducible) {
    if (!shape.writes() && !pass.paired()) return KernelKind::kRead;
    return !shape.writes() && IsOneDot(steps, pieces) ? KernelKind::kPaired : KernelKind::kRotating;
  }
  if (SuitsBlockTiles(list, pass, shape, MovesOneTile(steps))) return KernelKind::kBlockTile;
  if (std::ranges::any_of(steps.steps, &kernels::Step::second_half)) return KernelKind::kRotating;
  if (!shape.writes() && !pass.paired() && HasOneWordResults(steps) && AreShort(pieces)) {
    return KernelKind::kShort;
  }
  if (MovesOneTile(steps)) return KernelKind::kWrite;
  if (pass.paired()) return shape.query_words > 0 ? KernelKind::kRead : KernelKind::kPaired;
  if (pass.tiles_on_chip > 1) return KernelKind::kWide;
  return shape.writes() ? KernelKind::kWrite : KernelKind::kRead;
}

}  // namespace

bool HasOneWordResults(const StepList& steps) {
  return std::ranges::none_of(steps.steps, [](const kernels::Step& step) {
    return step.kind == kernels::StepKind::kFinish &&
           (step.two_words || step.refs[0].kind != kernels::Ref::Kind::kNone);
  });
}

bool Normalizes(const StepList& steps, const ValidBatch& pieces) {
  using kernels::StepKind;
  using Kind = kernels::Ref::Kind;
  if (steps.tile_steps < kernels::kNormalizingSteps) return false;
  const kernels::Step& squares = steps.steps[0];
  const kernels::Step& norm = steps.steps[1];
  const kernels::Step& factor = steps.steps[2];
  const kernels::Step& scal = steps.steps[3];
  const auto is_result = [](const kernels::Ref& ref, const kernels::Step& of) {
    return ref.kind == Kind::kWord && ref.index == of.word;
  };
  const auto has_right_range = [&](const ValidPiece& piece) {
    return IsWide(piece.type) == factor.extended && IsWide(piece.type) == scal.extended;
  };
  return (squares.reductions & ~kernels::kCheckBit) == kernels::BitOf(Op::kNrm2) &&
         norm.kind == StepKind::kFinish && norm.refs[0].kind == Kind::kNone &&
         factor.op == Op::kDivideOr && !factor.complex_inputs && is_result(factor.refs[1], norm) &&
         factor.refs[0].kind == Kind::kScalar && factor.refs[2].kind == Kind::kScalar &&
         scal.op == Op::kScal && scal.operand == squares.operand &&
         is_result(scal.refs[0], factor) && std::ranges::all_of(pieces, has_right_range);
}

PassShape ChooseKernel(const TaskList& list, const Pass& pass, const ValidBatch& pieces, int words,
                       const StepList& steps) {
  PassShape shape = {.reproducible = steps.reproducible,
                     .paired = pass.paired(),
                     .stores = steps.stores,
                     .steps = static_cast<int>(steps.steps.size()),
                     .words = words,
                     .tiles_on_chip = pass.tiles_on_chip};
  for (const ValidPiece& piece : pieces) shape.bytes += piece.n * piece.count * SizeOf(piece.type);
  if (!shape.writes() && !shape.reproducible)
    shape.query_words = QueryWords(list, pass, words, steps);
  shape.repeats_y = pass.paired() &&
                    std::ranges::all_of(list.sources[pass.sources[1]].pieces,
                                        [](const ValidPiece& piece) { return piece.stride == 0; });
  shape.kind = KindOf(list, pass, pieces, shape, steps);
  if (shape.kind == KernelKind::kBlockTile) shape.query_words = 0;
  return shape;
}

}  // namespace blasd::engine
