// Pieces whose extents are apart cannot collide. The rest are drawn as rectangles, on the buffer
// folded into rows of a well-chosen width, and a sweep looks for two rectangles that meet.
#include "engine/graph/collision.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <numeric>
#include <utility>
#include <vector>

#include "engine/graph/rectangles.h"

namespace blasd::engine {
namespace {

// Wider than any buffer, and small enough that sums of a few do not overflow.
constexpr int64_t kMaxWidth = int64_t{1} << 56;

struct Axis {
  int64_t step = 1;
  int64_t size = 1;
};

// A piece as a set: extent.begin + i * fine.step + j * coarse.step.
struct ElementSet {
  Extent extent;
  Axis fine;
  Axis coarse;
  bool written = false;
};

Axis MakeAxis(int64_t step, int64_t size) {
  return step == 0 || size == 1 ? Axis{} : Axis{std::abs(step), size};
}

ElementSet ElementsOf(const ValidPiece& piece, bool written) {
  Axis fine = MakeAxis(piece.inc, piece.n);
  Axis coarse = MakeAxis(piece.stride, piece.count);
  if (fine.step > coarse.step) std::swap(fine, coarse);
  return {ExtentOf(piece), fine, coarse, written};
}

bool RepeatsAnElement(const ValidPiece& piece) {
  if ((piece.inc == 0 && piece.n > 1) || (piece.stride == 0 && piece.count > 1)) return true;
  if (piece.n == 1 || piece.count == 1) return false;
  // The smallest solution of items * |stride| = elements * |inc|.
  const int64_t divisor = std::gcd(piece.inc, piece.stride);
  return std::abs(piece.inc) / divisor < piece.count && std::abs(piece.stride) / divisor < piece.n;
}

// A set on rows of one width. Every `phases`-th step `down` lands in the same column, so it is
// phases * lines vertical stripes.
struct Folding {
  Axis down;
  Axis across;
  int64_t phases = 0;
  int64_t lines = 0;

  int64_t stripes() const { return phases * lines; }
};

Folding Fold(Axis down, Axis across, int64_t width) {
  return {.down = down,
          .across = across,
          .phases = width % down.step == 0 ? std::min(down.size, width / down.step) : down.size,
          .lines = across.step == 1 ? 1 : across.size};
}

Folding Fold(const ElementSet& set, int64_t width) {
  return std::ranges::min({Fold(set.fine, set.coarse, width), Fold(set.coarse, set.fine, width)},
                          {}, &Folding::stripes);
}

int64_t CountStripes(std::span<const ElementSet> sets, int64_t width) {
  int64_t stripes = 0;
  for (const ElementSet& set : sets) stripes += Fold(set, width).stripes();
  return stripes;
}

// Keeps `a` where the multiple would be wider than any buffer.
int64_t CommonMultiple(int64_t a, int64_t b) {
  const int64_t factor = b / std::gcd(a, b);
  return factor > kMaxWidth / a ? a : a * factor;
}

int64_t ChooseWidth(std::span<const ElementSet> sets) {
  int64_t fine = 1;
  int64_t coarse = 1;
  for (const ElementSet& set : sets) {
    fine = CommonMultiple(fine, set.fine.step);
    coarse = CommonMultiple(coarse, set.coarse.step);
  }
  return std::ranges::min({fine, coarse, CommonMultiple(fine, coarse)}, {},
                          [&](int64_t width) { return CountStripes(sets, width); });
}

// Draws `run` neighbouring elements from `start`, repeated on `rows` rows.
void DrawStripe(int64_t start, int64_t run, int64_t rows, int64_t width, bool written,
                std::vector<Rectangle>& out) {
  int64_t row = start / width;
  const int64_t column = start % width;
  const int64_t head = std::min(run, width - column);
  out.push_back({column, column + head, row, row + rows, written});
  ++row;
  const int64_t full_rows = (run - head) / width;
  if (full_rows > 0) out.push_back({0, width, row, row + full_rows + rows - 1, written});
  row += full_rows;
  const int64_t tail = (run - head) % width;
  if (tail > 0) out.push_back({0, tail, row, row + rows, written});
}

void Draw(const ElementSet& set, int64_t width, std::vector<Rectangle>& out) {
  const auto [down, across, phases, lines] = Fold(set, width);
  for (int64_t phase = 0; phase < phases; ++phase) {
    const int64_t rows = (down.size - phase + phases - 1) / phases;
    for (int64_t line = 0; line < lines; ++line) {
      DrawStripe(set.extent.begin + phase * down.step + line * across.step, across.size / lines,
                 rows, width, set.written, out);
    }
  }
}

Collision FindInCluster(std::span<const ElementSet> cluster, int64_t& budget) {
  if (cluster.size() == 1 || std::ranges::none_of(cluster, &ElementSet::written)) {
    return Collision::kNone;
  }
  const int64_t width = ChooseWidth(cluster);
  budget -= CountStripes(cluster, width);
  if (budget < 0) return Collision::kTooCostly;
  std::vector<Rectangle> rectangles;
  for (const ElementSet& set : cluster) Draw(set, width, rectangles);
  return AnyWrittenMeetsAnother(rectangles) ? Collision::kFound : Collision::kNone;
}

}  // namespace

Extent ExtentOf(const ValidPiece& piece) {
  const int64_t along = (piece.n - 1) * piece.inc;
  const int64_t across = (piece.count - 1) * piece.stride;
  return {piece.buffer, piece.start + std::min<int64_t>(along, 0) + std::min<int64_t>(across, 0),
          piece.start + std::max<int64_t>(along, 0) + std::max<int64_t>(across, 0) + 1};
}

Collision FindCollision(std::span<const ValidPiece> written, std::span<const ValidPiece> read,
                        int64_t& budget) {
  std::vector<ElementSet> sets;
  sets.reserve(written.size() + read.size());
  for (const ValidPiece& piece : written) {
    if (piece.n == 0) continue;
    if (RepeatsAnElement(piece)) return Collision::kFound;
    sets.push_back(ElementsOf(piece, /*written=*/true));
  }
  for (const ValidPiece& piece : read) {
    if (piece.n > 0) sets.push_back(ElementsOf(piece, /*written=*/false));
  }
  std::ranges::sort(sets, {}, &ElementSet::extent);

  for (auto first = sets.begin(); first != sets.end();) {
    auto last = first;
    for (int64_t end = first->extent.end;
         last != sets.end() && last->extent.buffer == first->extent.buffer &&
         last->extent.begin < end;
         ++last) {
      end = std::max(end, last->extent.end);
    }
    const Collision collision = FindInCluster({first, last}, budget);
    if (collision != Collision::kNone) return collision;
    first = last;
  }
  return Collision::kNone;
}

}  // namespace blasd::engine
