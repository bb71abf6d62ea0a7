#include "engine/buffers/coverage.h"

#include "tests/engine/status_matchers.h"

namespace blasd::engine {
namespace {

void Fill(Coverage& coverage, int64_t offset, int64_t length) {
  ASSERT_TRUE(Must(coverage.Reserve(offset, length)));
  coverage.Fill(offset);
}

TEST(Coverage, IsCompleteOnlyWhenEveryElementIsFilled) {
  Coverage coverage(10);
  Fill(coverage, 6, 4);
  Fill(coverage, 0, 5);
  EXPECT_EQ(coverage.missing(), 1);
  Fill(coverage, 5, 1);
  EXPECT_TRUE(coverage.complete());
  EXPECT_FALSE(Must(coverage.Reserve(0, 10)));
}

TEST(Coverage, RefusesEveryOverlapSoThatNothingCountsTwice) {
  Coverage coverage(10);
  Fill(coverage, 2, 2);
  ASSERT_TRUE(Must(coverage.Reserve(6, 2)));
  for (const auto& [offset, length] : {std::pair(0, 3), {3, 1}, {1, 4}, {5, 2}, {7, 3}, {0, 10}}) {
    EXPECT_TRUE(Is(coverage.Reserve(offset, length).status(), Error::kInvalidValue)) << offset;
  }
}

TEST(Coverage, AnAbandonedRangeCanBeTriedAgain) {
  Coverage coverage(4);
  ASSERT_TRUE(Must(coverage.Reserve(0, 2)));
  Fill(coverage, 2, 2);
  coverage.Abandon(0);
  EXPECT_EQ(coverage.missing(), 2);
  Fill(coverage, 0, 2);
  EXPECT_TRUE(coverage.complete());
}

TEST(Coverage, BoundsSeparateRangesButNotAdjacentOnes) {
  constexpr auto kRanges = static_cast<int64_t>(kMaxUploadRanges);
  Coverage adjacent(4 * kRanges);
  for (int64_t i = 0; i < 2 * kRanges; ++i) {
    Fill(adjacent, i, 1);
    Fill(adjacent, 4 * kRanges - 1 - i, 1);
  }
  EXPECT_TRUE(adjacent.complete());

  Coverage separate(4 * kRanges);
  for (int64_t i = 0; i < kRanges; ++i) Fill(separate, 2 * i, 1);
  EXPECT_TRUE(Is(separate.Reserve(3 * kRanges, 1).status(), Error::kInvalidSize));
  // Closing a gap is always possible, or the buffer could never be finished.
  Fill(separate, 1, 1);
}

}  // namespace
}  // namespace blasd::engine
