// The real HIP back end, on devices that are absent, faulty or failing.

#include "engine/backend/backend.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <future>
#include <memory>
#include <string>
#include <utility>

#include "blasd/error.h"
#include "engine/backend/direct_runner.h"
#include "engine/backend/hip/launcher.h"
#include "engine/backend/open.h"
#include "engine/known_answers.h"
#include "kernels/hip/gpu_table.h"
#include "kernels/run_table.h"
#include "server/daemon.h"
#include "tests/hip_stand_in/device.h"

namespace blasd::stand_in {
namespace {

using engine::Backend;
using engine::BackendChoice;
using engine::hip::kMaxCachedGraphs;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;

class BackendTest : public ::testing::Test {
 protected:
  void SetUp() override { Device::Get().Reset(); }

  void TearDown() override {
    backend_.reset();
    EXPECT_EQ(Device::Get().counts().handles, 0);
    EXPECT_EQ(Device::Get().fault(), "");
  }

  void Open(bool plain_launches = false) {
    backend_ = engine::OpenBackend({BackendChoice::kGpu, plain_launches}).value();
  }

  // Runs kernels that have nothing to do. Their grid and their number make the graph's key.
  absl::StatusOr<engine::RunResults> RunIdle(uint32_t blocks, size_t launches = 1, int stream = 0) {
    kernels::Program program;
    program.launches.assign(launches, {.blocks = blocks});
    const std::vector<kernels::LaunchParams> params(launches, {.pieces = 1});
    const std::span bytes = std::as_bytes(std::span(params));
    program.image.assign(bytes.begin(), bytes.end());
    const auto result = std::make_shared<std::promise<absl::StatusOr<engine::RunResults>>>();
    backend_->Start(stream, {.runs = {{.program = &program}}},
                    [result](auto outcome) { result->set_value(std::move(outcome)); });
    return result->get_future().get();
  }

  absl::Status RunSmall(bool caller_waits = false) {
    const kernels::Program program = {.reply_bytes = 16, .small = true};
    const auto status = std::make_shared<std::promise<absl::Status>>();
    backend_->Start(0, {.runs = {{.program = &program}}, .caller_waits = caller_waits},
                    [status](auto outcome) { status->set_value(outcome.status()); });
    return status->get_future().get();
  }

  bool HitsCache(uint32_t blocks, int stream = 0) {
    return RunIdle(blocks, 1, stream).value().front().graph_cache_hit;
  }

  std::unique_ptr<Backend> backend_;
};

TEST_F(BackendTest, ARepeatedProgramReusesItsStreamsGraph) {
  Open();
  EXPECT_FALSE(HitsCache(1));
  EXPECT_TRUE(HitsCache(1));
  EXPECT_FALSE(HitsCache(2));
  EXPECT_FALSE(HitsCache(1, /*stream=*/1));
  EXPECT_EQ(Device::Get().counts().instances, 3);
  EXPECT_EQ(Device::Get().counts().graph_launches, 4);
  EXPECT_EQ(Device::Get().counts().kernel_launches, 0);
}

TEST_F(BackendTest, ASmallRunWhoseResultsNeverComeIsAFault) {
  Device::Get().Reset(Defect::kSkipsKernels);
  Open();
  for (const bool caller_waits : {false, true}) EXPECT_TRUE(IsDeviceFault(RunSmall(caller_waits)));
}

TEST_F(BackendTest, AFullGraphCacheDropsOnlyWhatHasLongBeenUnused) {
  Open();
  constexpr uint32_t kNew = kMaxCachedGraphs + 1;
  for (uint32_t blocks = 1; blocks < kNew; ++blocks) ASSERT_FALSE(HitsCache(blocks));
  EXPECT_FALSE(HitsCache(kNew));
  EXPECT_FALSE(HitsCache(kNew));
  EXPECT_EQ(Device::Get().counts().kernel_launches, 2);
  for (uint64_t i = 0; i < engine::hip::kLaunchesToOutlive; ++i) ASSERT_TRUE(HitsCache(1));
  EXPECT_FALSE(HitsCache(kNew));
  EXPECT_TRUE(HitsCache(kNew));
  EXPECT_EQ(Device::Get().counts().instances, kMaxCachedGraphs);
  EXPECT_TRUE(HitsCache(1));
  EXPECT_FALSE(HitsCache(2));
}

TEST_F(BackendTest, ASmallRunEndsOnlyOnceItsWritesHaveLeftTheCache) {
  Device::Get().Reset(Defect::kCachesWrites);
  backend_ = engine::OpenBackend({.choice = BackendChoice::kGpu, .embedded = true}).value();
  EXPECT_EQ(RunSmall(), absl::OkStatus());
  EXPECT_EQ(Device::Get().counts().unreleased_grids, 0);
  const kernels::Program program = {.reply_bytes = 16, .small = true};
  EXPECT_TRUE(backend_->direct()->RunAndWait({.program = &program}, nullptr, nullptr).ok());
  EXPECT_EQ(Device::Get().counts().unreleased_grids, 0);
  EXPECT_EQ(engine::KnownAnswers(*backend_).Check(), absl::OkStatus());
}

TEST_F(BackendTest, LargeRunsTransfersAndSmallRunsEachHaveAPriority) {
  Open();
  const engine::Slab slab = backend_->Reserve(kernels::kAlignment).value();
  ASSERT_TRUE(RunIdle(1).ok());
  EXPECT_EQ(Device::Get().counts().last_priority, 1);
  ASSERT_EQ(backend_->Clear(slab.get(), kernels::kAlignment), absl::OkStatus());
  EXPECT_EQ(Device::Get().counts().last_priority, 0);
  ASSERT_EQ(RunSmall(), absl::OkStatus());
  EXPECT_EQ(Device::Get().counts().last_priority, -1);
}

TEST_F(BackendTest, ACardWithNoCodeIsNamedWithTheCure) {
  Device::Get().Reset(Defect::kHasNoCode);
  for (const BackendChoice choice : {BackendChoice::kGpu, BackendChoice::kAuto}) {
    EXPECT_THAT(engine::OpenBackend({choice}).status().ToString(),
                HasSubstr("no code for gfx1201, only for gfx942; build it with "
                          "-DCMAKE_HIP_ARCHITECTURES=gfx1201"));
  }
}

TEST_F(BackendTest, AVeryLongProgramMakesNoGraph) {
  Open();
  EXPECT_TRUE(RunIdle(1, engine::hip::kMaxGraphNodes + 1).ok());
  EXPECT_EQ(Device::Get().counts().kernel_launches, engine::hip::kMaxGraphNodes + 1);
  EXPECT_EQ(Device::Get().counts().instances, 0);
}

TEST_F(BackendTest, PlainLaunchesGetRoundFaultyGraphs) {
  Device::Get().Reset(Defect::kRunsGraphsOnce);
  Open(/*plain_launches=*/true);
  EXPECT_EQ(engine::KnownAnswers(*backend_).Check(), absl::OkStatus());
  EXPECT_GT(Device::Get().counts().kernel_launches, 0);
  EXPECT_EQ(Device::Get().counts().instances, 0);
}

TEST_F(BackendTest, AGridPastAmdsLimitFailsItsRunAlone) {
  Open();
  const absl::Status status = RunIdle(1 << 26).status();
  EXPECT_THAT(status.ToString(), HasSubstr("blocks is too large"));
  EXPECT_FALSE(IsDeviceFault(status));
  EXPECT_TRUE(RunIdle(1).ok());
}

TEST_F(BackendTest, BytesMoveWholeAcrossEachEdgeOfTheStagingMemory) {
  const auto backend = engine::OpenBackend({BackendChoice::kGpu}).value();
  constexpr size_t kEdge = 256 << 10;
  const engine::Slab slab = backend->Reserve(18 * kEdge).value();
  for (const size_t size : {size_t{0}, kEdge - 1, kEdge, kEdge + 1, 8 * kEdge, 17 * kEdge + 1}) {
    std::vector<std::byte> bytes(size);
    for (size_t i = 0; i < size; ++i) bytes[i] = static_cast<std::byte>((size + i) % 251);
    const std::span<const std::byte> all = bytes;
    const std::array pieces = {all.first(size / 3), all.first(0), all.subspan(size / 3)};
    ASSERT_EQ(backend->Gather(slab.get(), pieces), absl::OkStatus());
    std::vector<std::byte> back(size);
    ASSERT_EQ(backend->Read(slab.get(), back), absl::OkStatus());
    EXPECT_TRUE(back == bytes) << size;
  }
}

TEST_F(BackendTest, GoesOnAfterMemoryRunsOut) {
  Open();
  EXPECT_EQ(ErrorOf(backend_->Reserve(Device::kMemoryBytes).status()), Error::kMemoryError);
  EXPECT_EQ(engine::KnownAnswers(*backend_).Check(), absl::OkStatus());
}

TEST_F(BackendTest, WithNoDeviceGpuIsAnErrorAndAutoTakesTheCpu) {
  Device::Get().Reset(Defect::kAbsent);
  EXPECT_THAT(server::Daemon::Start({.backend = {BackendChoice::kGpu}}).status().ToString(),
              HasSubstr("there is no GPU"));
  EXPECT_EQ(engine::OpenBackend({BackendChoice::kAuto}).value()->info().backend, "cpu");
}

TEST_F(BackendTest, NoDaemonStartsOnADeviceThatGivesWrongAnswers) {
  for (const BackendChoice choice : {BackendChoice::kGpu, BackendChoice::kAuto}) {
    for (const Defect defect : {Defect::kSkipsKernels, Defect::kRunsGraphsOnce}) {
      Device::Get().Reset(defect);
      const absl::Status status = server::Daemon::Start({.backend = {choice}}).status();
      EXPECT_EQ(ErrorOf(status), Error::kInternalError);
      EXPECT_THAT(status.ToString(), HasSubstr("known-answer"));
      EXPECT_EQ(Device::Get().counts().handles, 0);
    }
    Device::Get().Reset();
    EXPECT_EQ(server::Daemon::Start({.backend = {choice}}).status(), absl::OkStatus());
    EXPECT_GT(Device::Get().counts().graph_launches, 0);
  }
}

// A back end's whole life, with every kind of call. With kAuto, a failure must not look like a
// machine with no GPU.
absl::Status Exercise(bool plain_launches) {
  BLASD_ASSIGN_OR_RETURN(const std::unique_ptr<Backend> backend,
                         engine::OpenBackend({BackendChoice::kAuto, plain_launches}));
  std::array<std::byte, kernels::kAlignment> bytes = {};
  BLASD_ASSIGN_OR_RETURN(const engine::Slab slab, backend->Reserve(2 * bytes.size()));
  BLASD_RETURN_IF_ERROR(backend->Write(slab.get(), bytes));
  BLASD_RETURN_IF_ERROR(backend->Copy(slab.get(), slab.get() + bytes.size(), bytes.size()));
  BLASD_RETURN_IF_ERROR(backend->Clear(slab.get(), bytes.size()));
  BLASD_RETURN_IF_ERROR(backend->Read(slab.get(), bytes));
  return engine::KnownAnswers(*backend).Check();
}

// Fails the first call of an exercise, then the second, and so on to the last.
void FailEachCall(bool plain_launches, hipError_t error, Error expected) {
  ASSERT_EQ(Exercise(plain_launches), absl::OkStatus());
  const int64_t calls = Device::Get().counts().calls;
  for (int64_t call = 0; call < calls; ++call) {
    Device::Get().Reset();
    Device::Get().FailCall(call, error);
    const absl::Status status = Exercise(plain_launches);
    SCOPED_TRACE(absl::StrCat("call ", call, ", ", Device::Get().failed_call()));
    if (status.ok()) {
      EXPECT_THAT(Device::Get().failed_call(), ContainsRegex("Destroy|Free")) << "was ignored";
    } else {
      EXPECT_EQ(ErrorOf(status), expected) << status;
      EXPECT_EQ(IsDeviceFault(status), expected == Error::kInternalError) << status;
      EXPECT_THAT(status.ToString(), HasSubstr(hipGetErrorString(error)));
    }
    EXPECT_EQ(Device::Get().counts().handles, 0);
    EXPECT_EQ(Device::Get().fault(), "");
  }
}

TEST_F(BackendTest, AnyCallMayFail) {
  FailEachCall(/*plain_launches=*/false, hipErrorUnknown, Error::kInternalError);
}

TEST_F(BackendTest, AnyCallMayFailWithPlainLaunches) {
  FailEachCall(/*plain_launches=*/true, hipErrorUnknown, Error::kInternalError);
}

TEST_F(BackendTest, AnyCallMayRunOutOfMemory) {
  FailEachCall(/*plain_launches=*/false, hipErrorOutOfMemory, Error::kMemoryError);
}

}  // namespace
}  // namespace blasd::stand_in
