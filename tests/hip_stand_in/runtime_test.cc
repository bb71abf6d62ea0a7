// Holds the stand-in's host side to being as unforgiving as it claims.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <hip/hip_runtime.h>

#include <array>
#include <cstdint>
#include <vector>

#include "kernels/hip/kernels.h"
#include "tests/hip_stand_in/device.h"

namespace blasd::stand_in {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::vector<int> launches_run;

void Record(kernels::GpuTable* /*table*/, int launch) { launches_run.push_back(launch); }

void Diverge(kernels::GpuTable* /*table*/, int /*launch*/) {
  if (threadIdx.x == 0) __syncthreads();
}

class RuntimeTest : public ::testing::Test {
 protected:
  void SetUp() override {
    Device::Get().Reset();
    launches_run.clear();
    ASSERT_EQ(hipStreamCreateWithFlags(&stream_, hipStreamNonBlocking), hipSuccess);
    ASSERT_EQ(hipMalloc(&device_, kBytes), hipSuccess);
    ASSERT_EQ(hipHostMalloc(&pinned_, kBytes, hipHostMallocDefault), hipSuccess);
    host() = 7;
  }

  uint32_t& host() { return *static_cast<uint32_t*>(pinned_); }

  hipError_t Download(size_t bytes = kBytes) {
    return hipMemcpyAsync(pinned_, device_, bytes, hipMemcpyDeviceToHost, stream_);
  }

  hipError_t Launch(kernels::Kernel kernel, uint32_t blocks, uint32_t threads, size_t shared = 0) {
    return hipLaunchKernel(reinterpret_cast<void*>(kernel), blocks, threads, arguments_.data(),
                           shared, stream_);
  }

  hipGraphNode_t AddNode(hipGraph_t graph, int launch, std::vector<hipGraphNode_t> after) {
    launch_ = launch;
    const hipKernelNodeParams parameters = {.func = reinterpret_cast<void*>(Record),
                                            .kernelParams = arguments_.data()};
    hipGraphNode_t node = nullptr;
    EXPECT_EQ(hipGraphAddKernelNode(&node, graph, after.data(), after.size(), &parameters),
              hipSuccess);
    return node;
  }

  static constexpr size_t kBytes = sizeof(uint32_t);
  hipStream_t stream_ = nullptr;
  void* device_ = nullptr;
  void* pinned_ = nullptr;
  kernels::GpuTable* table_ = nullptr;
  int launch_ = 0;
  std::array<void*, 2> arguments_ = {&table_, &launch_};
};

TEST_F(RuntimeTest, FreshMemoryIsDirty) {
  ASSERT_EQ(Download(), hipSuccess);
  ASSERT_EQ(hipStreamSynchronize(stream_), hipSuccess);
  EXPECT_EQ(host(), UINT32_MAX);
}

TEST_F(RuntimeTest, WorkStaysPendingUntilItIsWaitedFor) {
  ASSERT_EQ(hipMemsetAsync(device_, 0, kBytes, stream_), hipSuccess);
  ASSERT_EQ(Download(), hipSuccess);
  EXPECT_EQ(hipStreamQuery(stream_), hipErrorNotReady);
  EXPECT_EQ(host(), 7);
  EXPECT_EQ(hipStreamQuery(stream_), hipSuccess);
  EXPECT_EQ(host(), 0);
}

TEST_F(RuntimeTest, RefusesACopyOutsideItsAllocations) {
  EXPECT_EQ(Download(kBytes + 1), hipErrorInvalidValue);
  EXPECT_EQ(hipMemcpyAsync(pinned_, device_, kBytes, hipMemcpyHostToDevice, stream_),
            hipErrorInvalidValue);
}

TEST_F(RuntimeTest, HoldsLaunchesToAmdsLimits) {
  EXPECT_EQ(Launch(Record, 1, 1024, 65536), hipSuccess);
  EXPECT_EQ(Launch(Record, (1 << 22) - 1, 1024), hipSuccess);
  EXPECT_EQ(Launch(Record, 1 << 22, 1024), hipErrorInvalidConfiguration);
  EXPECT_EQ(Launch(Record, 0, 64), hipErrorInvalidConfiguration);
  EXPECT_EQ(Launch(Record, 1, 1025), hipErrorInvalidConfiguration);
  EXPECT_EQ(Launch(Record, 1, 64, 65537), hipErrorInvalidConfiguration);
}

TEST_F(RuntimeTest, AKernelsFaultFailsEveryLaterCall) {
  ASSERT_EQ(Launch(Diverge, 1, 64), hipSuccess);
  EXPECT_EQ(hipStreamSynchronize(stream_), hipErrorLaunchFailure);
  EXPECT_THAT(Device::Get().fault(), HasSubstr("thread 0 is at the barrier"));
  EXPECT_EQ(Download(), hipErrorLaunchFailure);
}

TEST_F(RuntimeTest, OnlyItsEdgesOrderAGraph) {
  hipGraph_t graph = nullptr;
  ASSERT_EQ(hipGraphCreate(&graph, 0), hipSuccess);
  AddNode(graph, 2, {AddNode(graph, 1, {})});
  AddNode(graph, 3, {});
  hipGraphExec_t instance = nullptr;
  ASSERT_EQ(hipGraphInstantiateWithFlags(&instance, graph, 0), hipSuccess);
  ASSERT_EQ(hipGraphDestroy(graph), hipSuccess);
  ASSERT_EQ(hipGraphLaunch(instance, stream_), hipSuccess);
  ASSERT_EQ(hipStreamSynchronize(stream_), hipSuccess);
  EXPECT_THAT(launches_run, ElementsAre(3, 1, 2));

  ASSERT_EQ(hipGraphLaunch(instance, stream_), hipSuccess);
  EXPECT_EQ(hipGraphExecDestroy(instance), hipErrorLaunchFailure);
  EXPECT_EQ(Device::Get().fault(), "destroyed a graph in flight");
}

TEST_F(RuntimeTest, FailsOnlyTheCallThatWasNamed) {
  Device::Get().FailCall(1, hipErrorUnknown);
  EXPECT_EQ(Download(), hipSuccess);
  EXPECT_EQ(Download(), hipErrorUnknown);
  EXPECT_EQ(Download(), hipSuccess);
}

}  // namespace
}  // namespace blasd::stand_in
