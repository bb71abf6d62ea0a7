#include "server/memory/pool.h"

#include <limits>
#include <map>
#include <random>
#include <vector>

#include "tests/service/fake_backend.h"
#include "tests/service/status_matchers.h"

namespace blasd::server {
namespace {

constexpr int64_t kLimit = 1 << 20;
constexpr int64_t kSlab = kLimit / 16;

class PoolTest : public ::testing::Test {
 protected:
  FakeBackend backend_;
  Pool pool_{backend_, kLimit};
};

TEST_F(PoolTest, ReservesNothingUntilAsked) {
  EXPECT_EQ(Must(pool_.Allocate(0)), nullptr);
  EXPECT_EQ(backend_.reserved(), 0);
}

TEST_F(PoolTest, SmallBlocksShareASlab) {
  const Block a = Must(pool_.Allocate(1));
  const Block b = Must(pool_.Allocate(257));
  EXPECT_EQ(backend_.reservations(), 1);
  EXPECT_EQ(pool_.used(), 3 * kernels::kAlignment);
}

TEST_F(PoolTest, FreedNeighboursJoinOnBothSides) {
  std::vector<Block> quarters;
  for (int i = 0; i < 4; ++i) quarters.push_back(Must(pool_.Allocate(kSlab / 4)));
  const std::byte* first = quarters[0].get();
  for (const int i : {0, 2, 1}) quarters[i].reset();
  EXPECT_EQ(Must(pool_.Allocate(kSlab / 4 * 3)).get(), first);
  EXPECT_EQ(backend_.reservations(), 1);
}

TEST_F(PoolTest, NeighbouringSlabsDoNotJoin) {
  for (const bool low_first : {true, false}) {
    Block low = Must(pool_.Allocate(kSlab));
    Block high = Must(pool_.Allocate(kSlab));
    ASSERT_EQ(low.get() + kSlab, high.get());
    (low_first ? low : high).reset();
    (low_first ? high : low).reset();
    const int before = backend_.reservations();
    EXPECT_OK(pool_.Allocate(2 * kSlab).status());
    EXPECT_EQ(backend_.reservations(), before + 1);
  }
}

TEST_F(PoolTest, RefusesWhatPassesTheLimit) {
  EXPECT_TRUE(Is(pool_.Allocate(kLimit + 1).status(), Error::kMemoryError));
  EXPECT_TRUE(
      Is(pool_.Allocate(std::numeric_limits<int64_t>::max()).status(), Error::kMemoryError));
  const Block all = Must(pool_.Allocate(kLimit));
  EXPECT_TRUE(Is(pool_.Allocate(1).status(), Error::kMemoryError, "1048576"));
}

TEST_F(PoolTest, GivesEmptySlabsBackForALargeBlock) {
  std::vector<Block> blocks;
  for (int i = 0; i < 16; ++i) blocks.push_back(Must(pool_.Allocate(kSlab)));
  blocks.clear();
  EXPECT_OK(pool_.Allocate(kLimit).status());
}

TEST_F(PoolTest, ASmallBlockDoesNotPinALargeEmptySlab) {
  Must(pool_.Allocate(kLimit / 2)).reset();
  const Block small = Must(pool_.Allocate(1));
  EXPECT_OK(pool_.Allocate(kLimit - kSlab).status());
}

TEST_F(PoolTest, ARepeatedLargeBlockReusesItsSlab) {
  for (int i = 0; i < 3; ++i) Must(pool_.Allocate(kLimit / 2)).reset();
  EXPECT_EQ(backend_.reservations(), 1);
}

TEST_F(PoolTest, SurvivesADeviceThatIsFull) {
  backend_.FailReservations(Fail(Error::kMemoryError, "the card is full"));
  EXPECT_TRUE(Is(pool_.Allocate(1).status(), Error::kMemoryError, "the card is full"));
  EXPECT_EQ(pool_.used(), 0);
  backend_.FailReservations(absl::OkStatus());
  EXPECT_OK(pool_.Allocate(kLimit).status());
}

TEST_F(PoolTest, RandomBlocksAreAlignedDisjointAndWithinTheLimit) {
  std::mt19937 random(1);
  std::map<std::byte*, std::pair<int64_t, Block>> live;
  for (int step = 0; step < 20'000; ++step) {
    if (!live.empty() && random() % 2 == 0) {
      live.erase(std::next(live.begin(), static_cast<int>(random() % live.size())));
      continue;
    }
    const auto bytes = static_cast<int64_t>(1 + random() % (size_t{1} << random() % 19));
    absl::StatusOr<Block> block = pool_.Allocate(bytes);
    if (!block.ok()) continue;
    std::byte* const address = block->get();
    ASSERT_EQ(reinterpret_cast<uintptr_t>(address) % kernels::kAlignment, 0U);
    const auto next = live.lower_bound(address);
    ASSERT_TRUE(next == live.end() || address + bytes <= next->first);
    ASSERT_TRUE(next == live.begin() ||
                std::prev(next)->first + std::prev(next)->second.first <= address);
    ASSERT_LE(backend_.reserved(), kLimit);
    live[address] = {bytes, *std::move(block)};
  }
  live.clear();
  EXPECT_EQ(pool_.used(), 0);
  EXPECT_OK(pool_.Allocate(kLimit).status());
}

}  // namespace
}  // namespace blasd::server
