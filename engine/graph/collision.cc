// Grids whose extents are apart cannot collide. The rest are drawn as rectangles, on the buffer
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

// A grid as a set: extent.begin + i * fine.step + j * coarse.step.
struct Lattice {
  Extent extent;
  Axis fine;
  Axis coarse;
  bool written = false;
};

Axis MakeAxis(int64_t step, int64_t size) {
  return step == 0 || size == 1 ? Axis{} : Axis{std::abs(step), size};
}

Lattice MakeLattice(const Grid& grid, bool written) {
  Axis fine = MakeAxis(grid.inc, grid.n);
  Axis coarse = MakeAxis(grid.stride, grid.count);
  if (fine.step > coarse.step) std::swap(fine, coarse);
  return {ExtentOf(grid), fine, coarse, written};
}

bool RepeatsAnElement(const Grid& grid) {
  if ((grid.inc == 0 && grid.n > 1) || (grid.stride == 0 && grid.count > 1)) return true;
  if (grid.n == 1 || grid.count == 1) return false;
  // The smallest solution of items * |stride| = elements * |inc|.
  const int64_t divisor = std::gcd(grid.inc, grid.stride);
  return std::abs(grid.inc) / divisor < grid.count && std::abs(grid.stride) / divisor < grid.n;
}

// A lattice on rows of one width. Every `phases`-th step `down` lands in the same column, so it is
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

Folding Fold(const Lattice& lattice, int64_t width) {
  return std::ranges::min(
      {Fold(lattice.fine, lattice.coarse, width), Fold(lattice.coarse, lattice.fine, width)}, {},
      &Folding::stripes);
}

int64_t CountStripes(std::span<const Lattice> lattices, int64_t width) {
  int64_t stripes = 0;
  for (const Lattice& lattice : lattices) stripes += Fold(lattice, width).stripes();
  return stripes;
}

// Keeps `a` where the multiple would be wider than any buffer.
int64_t CommonMultiple(int64_t a, int64_t b) {
  const int64_t factor = b / std::gcd(a, b);
  return factor > kMaxWidth / a ? a : a * factor;
}

int64_t ChooseWidth(std::span<const Lattice> lattices) {
  int64_t fine = 1;
  int64_t coarse = 1;
  for (const Lattice& lattice : lattices) {
    fine = CommonMultiple(fine, lattice.fine.step);
    coarse = CommonMultiple(coarse, lattice.coarse.step);
  }
  return std::ranges::min({fine, coarse, CommonMultiple(fine, coarse)}, {},
                          [&](int64_t width) { return CountStripes(lattices, width); });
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

void Draw(const Lattice& lattice, int64_t width, std::vector<Rectangle>& out) {
  const auto [down, across, phases, lines] = Fold(lattice, width);
  for (int64_t phase = 0; phase < phases; ++phase) {
    const int64_t rows = (down.size - phase + phases - 1) / phases;
    for (int64_t line = 0; line < lines; ++line) {
      DrawStripe(lattice.extent.begin + phase * down.step + line * across.step, across.size / lines,
                 rows, width, lattice.written, out);
    }
  }
}

Collision FindInCluster(std::span<const Lattice> cluster, int64_t& budget) {
  if (cluster.size() == 1 || std::ranges::none_of(cluster, &Lattice::written)) {
    return Collision::kNone;
  }
  const int64_t width = ChooseWidth(cluster);
  budget -= CountStripes(cluster, width);
  if (budget < 0) return Collision::kTooCostly;
  std::vector<Rectangle> rectangles;
  for (const Lattice& lattice : cluster) Draw(lattice, width, rectangles);
  return AnyWrittenMeetsAnother(rectangles) ? Collision::kFound : Collision::kNone;
}

}  // namespace

Extent ExtentOf(const Grid& grid) {
  const int64_t along = (grid.n - 1) * grid.inc;
  const int64_t across = (grid.count - 1) * grid.stride;
  return {grid.buffer, grid.start + std::min<int64_t>(along, 0) + std::min<int64_t>(across, 0),
          grid.start + std::max<int64_t>(along, 0) + std::max<int64_t>(across, 0) + 1};
}

Collision FindCollision(std::span<const Grid> written, std::span<const Grid> read,
                        int64_t& budget) {
  std::vector<Lattice> lattices;
  lattices.reserve(written.size() + read.size());
  for (const Grid& grid : written) {
    if (grid.n == 0) continue;
    if (RepeatsAnElement(grid)) return Collision::kFound;
    lattices.push_back(MakeLattice(grid, /*written=*/true));
  }
  for (const Grid& grid : read) {
    if (grid.n > 0) lattices.push_back(MakeLattice(grid, /*written=*/false));
  }
  std::ranges::sort(lattices, {}, &Lattice::extent);

  for (auto first = lattices.begin(); first != lattices.end();) {
    auto last = first;
    for (int64_t end = first->extent.end;
         last != lattices.end() && last->extent.buffer == first->extent.buffer &&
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
