// The stand-in is worth only the faults that it catches, so each is planted here in a small kernel.

#include "tests/hip_stand_in/block.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <hip/hip_runtime.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace blasd::stand_in {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr uint32_t kThreads = 128;
constexpr uint32_t kSharedBytes = kThreads * sizeof(uint32_t);

uint32_t* Shared() {
  HIP_DYNAMIC_SHARED(uint32_t, shared)
  return shared;
}

class BlockTest : public ::testing::TestWithParam<int> {
 protected:
  // What each thread of a block that ends well returns.
  std::vector<uint32_t> Results(const std::function<uint32_t()>& kernel) {
    std::vector<uint32_t> results(kThreads);
    EXPECT_EQ(Fault([&] { results[threadIdx.x] = kernel(); }), "");
    return results;
  }

  std::string Fault(const std::function<void()>& kernel) {
    return std::string(block_.Run(kernel, kThreads, kSharedBytes).message());
  }

  Block block_{GetParam()};
};

// Each thread adds up what all have written, and then reuses its own slot.
uint32_t CountThreads(bool barrier_before_reading, bool barrier_after_reading) {
  Shared()[threadIdx.x] = 1;
  if (barrier_before_reading) __syncthreads();
  uint32_t count = 0;
  for (uint32_t i = 0; i < kThreads; ++i) count += Shared()[i];
  if (barrier_after_reading) __syncthreads();
  Shared()[threadIdx.x] = 0;
  return count;
}

TEST_P(BlockTest, AMissingBarrierGivesAWrongAnswer) {
  EXPECT_THAT(Results([] { return CountThreads(true, true); }), Each(kThreads));
  EXPECT_THAT(Results([] { return CountThreads(false, true); }), Not(Each(kThreads)));
  EXPECT_THAT(Results([] { return CountThreads(true, false); }), Not(Each(kThreads)));
}

TEST_P(BlockTest, AShuffleIsNoBarrierBetweenWaves) {
  const auto read_another_wave = [] {
    Shared()[threadIdx.x] = 1;
    __shfl_xor(0, 1, 32);
    return Shared()[threadIdx.x ^ 64];
  };
  EXPECT_THAT(Results(read_another_wave), Not(Each(1)));
}

TEST_P(BlockTest, AnyThreadMayComeFirst) {
  std::vector<bool> came_first(kThreads);
  for (int run = 0; run < 2000; ++run) {
    uint32_t tickets = 0;
    Fault([&] {
      if (atomicAdd(&tickets, 1U) == 0) came_first[threadIdx.x] = true;
    });
  }
  EXPECT_THAT(came_first, Each(true));
}

TEST_P(BlockTest, AShuffleThatIsTooNarrowGivesAWrongAnswer) {
  const auto sum_of_32 = [](int width) {
    uint32_t sum = threadIdx.x % 32;
    for (int mask = 16; mask > 0; mask /= 2) sum += __shfl_xor(sum, mask, width);
    return sum;
  };
  EXPECT_THAT(Results([&] { return sum_of_32(32); }), Each(496));
  EXPECT_THAT(Results([&] { return sum_of_32(16); }), Not(Each(496)));
}

TEST_P(BlockTest, AShuffleThatAssumesAWideWaveFailsOnANarrowOne) {
  EXPECT_EQ(Fault([] { __shfl_xor(0, 32, 64); }),
            GetParam() == 64 ? "" : "a shuffle of width 64 in a wave of 32");
}

TEST_P(BlockTest, AShuffleWithNoWidthSpansTheWave) {
  const std::vector<uint32_t> partners = Results([] { return __shfl_xor(threadIdx.x, 32); });
  EXPECT_EQ(partners[0], GetParam() == 64 ? 32 : 0);
}

TEST_P(BlockTest, AVoteSpansTheWave) {
  const std::vector<uint32_t> votes = Results([] { return __all(threadIdx.x == 40 ? 0 : 1); });
  EXPECT_EQ(votes[0], GetParam() == 64 ? 0 : 1);
  EXPECT_EQ(votes[63], 0);
  EXPECT_EQ(votes[64], 1);
}

TEST_P(BlockTest, AShuffleReadsAnEarlierGroupButNotALaterOne) {
  const std::vector<uint32_t> partners = Results([] { return __shfl_xor(threadIdx.x, 16, 16); });
  EXPECT_EQ(partners[3], 3);
  EXPECT_EQ(partners[19], 3);
}

TEST_P(BlockTest, ReportsABarrierThatAWaveMisses) {
  const auto kernel = [] {
    if (threadIdx.x < 64) __syncthreads();
  };
  EXPECT_THAT(Fault(kernel), AllOf(HasSubstr("thread 0 is at the barrier at"),
                                   HasSubstr("block_test.cc"), HasSubstr("thread 64 has ended")));
}

TEST_P(BlockTest, ReportsThreadsAtDifferentBarriers) {
  const auto kernel = [] {
    if (threadIdx.x < 64) __syncthreads();
    if (threadIdx.x >= 64) __syncthreads();
  };
  EXPECT_THAT(Fault(kernel), HasSubstr("but thread 64 is at the barrier"));
}

TEST_P(BlockTest, ReportsAShuffleThatALaneMisses) {
  const auto kernel = [] {
    if (threadIdx.x != 5) __shfl_xor(0, 1, 32);
  };
  EXPECT_THAT(Fault(kernel), AllOf(HasSubstr("at the shuffle"), HasSubstr("thread 5 has ended")));
}

TEST_P(BlockTest, SharedMemoryIsDirtyForEachBlock) {
  Fault([] { Shared()[threadIdx.x] = 0; });
  EXPECT_THAT(Results([] { return Shared()[threadIdx.x]; }), Each(UINT32_MAX));
}

TEST_P(BlockTest, ReportsAWritePastSharedMemory) {
  EXPECT_EQ(Fault([] { Shared()[threadIdx.x + 1] = 0; }), "a write past 512 shared bytes");
}

INSTANTIATE_TEST_SUITE_P(Wave, BlockTest, ::testing::Values(32, 64),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace blasd::stand_in
