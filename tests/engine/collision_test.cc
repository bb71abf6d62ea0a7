#include "engine/graph/collision.h"

#include <gtest/gtest.h>

#include <random>
#include <set>
#include <utility>

namespace blasd::engine {
namespace {

bool CollidesByBruteForce(const ValidBatch& written, const ValidBatch& read) {
  std::set<std::pair<uint32_t, int64_t>> taken;
  bool collides = false;
  for (const ValidBatch* grids : {&written, &read}) {
    for (const ValidPiece& grid : *grids) {
      for (int64_t i = 0; i < grid.n * grid.count; ++i) {
        const std::pair element(grid.buffer,
                                grid.start + i / grid.n * grid.stride + i % grid.n * grid.inc);
        collides |= grids == &written ? !taken.insert(element).second : taken.contains(element);
      }
    }
  }
  return collides;
}

TEST(Collision, AgreesWithBruteForce) {
  std::mt19937 random(1);
  const auto between = [&](int low, int high) {
    return std::uniform_int_distribution<int64_t>(low, high)(random);
  };
  const auto make_grids = [&](int64_t size) {
    ValidBatch grids(size);
    for (ValidPiece& grid : grids) {
      grid = {.buffer = static_cast<uint32_t>(between(0, 5) / 5),
              .start = between(200, 240),
              .n = between(0, 5),
              .inc = between(0, 1) == 0 ? 1 : between(-12, 12),
              .stride = between(-24, 24),
              .count = between(1, 4)};
    }
    return grids;
  };
  int found = 0;
  constexpr int kTrials = 50000;
  for (int trial = 0; trial < kTrials; ++trial) {
    const ValidBatch written = make_grids(between(1, 3));
    const ValidBatch read = make_grids(between(0, 2));
    const bool collides = CollidesByBruteForce(written, read);
    ASSERT_EQ(FindCollision(written, read), collides ? Collision::kFound : Collision::kNone)
        << "trial " << trial;
    found += collides ? 1 : 0;
  }
  EXPECT_GT(found, kTrials / 5);
  EXPECT_LT(found, kTrials * 4 / 5);
}

TEST(Collision, InterleavedRowsOfAHugeMatrixAreProvedApart) {
  constexpr int64_t kRow = 100;
  constexpr int64_t kCount = 100'000'000;
  const auto every = [&](int64_t step, int64_t first) {
    return ValidPiece{.start = first * kRow, .n = kRow, .stride = step * kRow, .count = kCount};
  };
  EXPECT_EQ(FindCollision(ValidBatch{every(2, 0), every(4, 1), every(12, 3)}), Collision::kNone);
  EXPECT_EQ(FindCollision(ValidBatch{every(2, 0), every(4, 1), every(6, 3)}), Collision::kFound);
}

TEST(Collision, EveryColumnOfAMatrixMayBeAPieceOfItsOwn) {
  constexpr int64_t kColumns = 100'000;
  ValidBatch columns;
  for (int64_t i = 0; i < kColumns; ++i)
    columns.push_back({.start = i, .n = 1'000'000, .inc = kColumns});
  EXPECT_EQ(FindCollision(columns), Collision::kNone);
  columns.push_back({.start = 999'999 * kColumns + 7, .n = 1});
  EXPECT_EQ(FindCollision(columns), Collision::kFound);
}

TEST(Collision, GivesUpOnLongGridsWithUnrelatedSteps) {
  const ValidBatch grids = {{.start = 0, .n = 50'000'000, .inc = 2 * 7'000'003LL},
                            {.start = 1, .n = 50'000'000, .inc = 2 * 9'000'011LL}};
  EXPECT_EQ(FindCollision(grids), Collision::kTooCostly);
}

}  // namespace
}  // namespace blasd::engine
