// How the CPU back end divides a loop among threads, and prefetching among loops.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "engine/backend/cpu/workers.h"
#include "kernels/cpu/lookahead.h"

namespace blasd::engine {
namespace {

using kernels::cpu::kCacheLineBytes;
using kernels::cpu::Lookahead;

TEST(Workers, RangesCoverTheLoopOnceAndNeverGrow) {
  constexpr int64_t kLeast = 8;
  Workers workers(3);
  for (const int helpers : {0, 1, 3, 15}) {
    for (const int64_t count : {0, 1, 8, 9, 17, 1000, 123457}) {
      std::mutex mutex;
      std::vector<std::pair<int64_t, int64_t>> ranges;
      workers.ParallelFor(count, kLeast, helpers, [&](int64_t begin, int64_t end) {
        const std::lock_guard lock(mutex);
        ranges.emplace_back(begin, end);
      });
      std::ranges::sort(ranges);
      int64_t done = 0;
      int64_t longest = count;
      for (const auto& [begin, end] : ranges) {
        EXPECT_EQ(begin, done);
        EXPECT_LE(end - begin, longest);
        EXPECT_GE(end - begin, end == count ? 1 : kLeast);
        longest = end - begin;
        done = end;
      }
      EXPECT_EQ(done, count) << helpers << " helpers";
      EXPECT_LE(longest, helpers > 0 ? kLeast : count);
    }
  }
}

TEST(Lookahead, TheTurnsOnATileFetchJustTheNextOne) {
  constexpr int kTileBytes = 16 << 10;
  alignas(kCacheLineBytes) static const std::byte kTile[kTileBytes] = {};
  const uintptr_t next = reinterpret_cast<uintptr_t>(kTile) + kTileBytes;
  for (int turns = 1; turns <= 70; ++turns) {
    std::set<uintptr_t> lines;
    for (int turn = 0; turn < turns; ++turn) {
      const Lookahead ahead = Lookahead::ForTurn(kTile, kTileBytes, turn, turns);
      for (int at = 0; at < kTileBytes; at += kCacheLineBytes) {
        lines.insert((ahead.Target(kTile + at) - next) / kCacheLineBytes);
      }
    }
    EXPECT_EQ(lines.size(), kTileBytes / kCacheLineBytes) << turns << " turns";
    EXPECT_EQ(*lines.rbegin(), kTileBytes / kCacheLineBytes - 1) << turns << " turns";
  }
}

}  // namespace
}  // namespace blasd::engine
