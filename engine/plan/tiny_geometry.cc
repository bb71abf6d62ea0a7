#include "engine/plan/tiny_geometry.h"

#include <algorithm>

#include "kernels/step.h"
#include "kernels/tiny_layout.h"

namespace blasd::engine {
namespace {

using kernels::kBlockThreads;

// A "ratio" is a job's time over the time just to move its bytes, for 1 GiB on an H100.

// scal + nrm2 + iamax on bf16 rows of 96 has a ratio of 1.09 in this kernel, and 1.24 in tiles.
// Longer items leave too few threads with one to work on.
constexpr int64_t kMaxTinyBytes = 256;
constexpr int64_t kLeastItemsThatFit = 96;
// With fewer items to a piece, most of a block would idle.
constexpr int64_t kMinItemsPerPiece = 64;
// More rounds share the cost of decoding the steps, as long as there are units for every block.
constexpr int64_t kMaxRounds = 8;
constexpr int64_t kMinUnitsForRounds = 128;

int UnitBytes(const kernels::TiledPiece& tiled, DType type, const PassShape& shape, int items) {
  int bytes = kernels::RoundsFor(items) * shape.words * kernels::kWordBytes;
  for (int operand = 0; operand < (shape.paired ? 2 : 1); ++operand) {
    bytes += kernels::SharedItemsBytes(tiled.strides[operand], static_cast<int>(tiled.n),
                                       SizeOf(type), items);
  }
  return bytes;
}

}  // namespace

std::optional<int64_t> TinyItemBytes(const ValidBatch& pieces, bool written) {
  int64_t items = 0;
  int64_t bytes = 0;
  for (const ValidPiece& piece : pieces) {
    const int64_t most = kMaxTinyBytes / SizeOf(piece.type);
    const auto is_within = [most](int64_t value, int64_t least) {
      return least <= value && value <= most;
    };
    if (!is_within(piece.n, 1) || !is_within(piece.inc, 1) || !is_within(piece.stride, 0) ||
        !is_within((piece.n - 1) * piece.inc + 1, 1)) {
      return std::nullopt;
    }
    // A unit is stored whole, and must have nothing else in it.
    if (written && (piece.inc != 1 || piece.stride != piece.n)) return std::nullopt;
    items += piece.count;
    bytes = std::max(bytes, piece.stride * SizeOf(piece.type));
  }
  if (pieces.empty() || items < kMinItemsPerPiece * std::ssize(pieces)) return std::nullopt;
  return bytes;
}

bool FitsTinyUnit(int64_t bytes, int words) {
  // Each of two operands may have padding, and a last item of any length at any alignment.
  constexpr int64_t kPadding = int64_t{2} * kernels::kPacketBytes;
  const int64_t items =
      (kLeastItemsThatFit - 1) * (bytes + kPadding) + 2 * (kMaxTinyBytes + kPadding);
  return bytes <= kMaxTinyBytes &&
         items + int64_t{words} * kernels::kWordBytes <= kernels::kMaxWordBytes;
}

void AddTinyPiece(DType type, const PassShape& shape, kernels::TiledPiece tiled, Layout& layout) {
  const int64_t rounds =
      shape.bytes / (tiled.n * SizeOf(type)) / (kBlockThreads * kMinUnitsForRounds);
  auto items = static_cast<int>(std::clamp<int64_t>(rounds, 1, kMaxRounds) * kBlockThreads);
  while (UnitBytes(tiled, type, shape, items) > kernels::kMaxWordBytes) {
    items -= items > kBlockThreads ? kBlockThreads : kernels::kWaveLanes;
  }
  Totals& totals = layout.totals;
  tiled.unit_items = items;
  tiled.first_unit = totals.units;
  layout.pieces.push_back(tiled);
  totals.units += (tiled.count + items - 1) / items;
  const int words = (UnitBytes(tiled, type, shape, items) - 1) / kernels::kWordBytes + 1;
  totals.tiny_words = std::max(totals.tiny_words, words);
}

}  // namespace blasd::engine
