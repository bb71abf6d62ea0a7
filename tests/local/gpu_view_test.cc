// Work on the caller's GPU memory and streams. It runs on the HIP stand-in, and on a real GPU.
// numerics_test_views judges the answers at every alignment.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <optional>
#include <random>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/time/clock.h"
#include "blasd/direct_graph.h"
#include "blasd/interrupt.h"
#include "blasd/routine.h"
#include "engine/backend/hip/runtime.h"
#include "gmock/gmock.h"
#include "tests/engine/status_matchers.h"
#include "tests/local/held_stream.h"

#ifdef BLASD_GPU_CUDA
// NOLINTBEGIN(readability-identifier-naming): the names are HIP's.
#define hipStreamBeginCapture cudaStreamBeginCapture
#define hipStreamCaptureModeGlobal cudaStreamCaptureModeGlobal
#define hipStreamEndCapture cudaStreamEndCapture
// NOLINTEND(readability-identifier-naming)
#endif

namespace blasd {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

// Floats on the current device, which the test sets and gets through streams of its own.
class GpuFloats {
 public:
  explicit GpuFloats(size_t size)
      : device_(Must(engine::hip::NewDeviceBytes(size * sizeof(float)))),
        pinned_(Must(engine::hip::NewPinnedBytes(2 * size * sizeof(float)))),
        to_device_(reinterpret_cast<float*>(pinned_.get()), size),
        from_device_(to_device_.data() + size, size) {}

  std::span<float> span() const { return {data(), to_device_.size()}; }
  float* data() const { return reinterpret_cast<float*>(device_.get()); }

  // It does not wait.
  void Fill(float value, hipStream_t stream) const {
    std::ranges::fill(to_device_, value);
    EXPECT_EQ(hipMemcpyAsync(data(), to_device_.data(), to_device_.size_bytes(),
                             hipMemcpyHostToDevice, stream),
              hipSuccess);
  }

  std::vector<float> Get(hipStream_t stream) const {
    EXPECT_EQ(hipMemcpyAsync(from_device_.data(), data(), from_device_.size_bytes(),
                             hipMemcpyDeviceToHost, stream),
              hipSuccess);
    EXPECT_EQ(hipStreamSynchronize(stream), hipSuccess);
    return {from_device_.begin(), from_device_.end()};
  }

 private:
  engine::hip::DeviceBytes device_;
  engine::hip::PinnedBytes pinned_;
  std::span<float> to_device_;
  std::span<float> from_device_;
};

GraphSpec Times(const Piece& x, double alpha) {
  Graph graph;
  graph.Scal(x, Constant{.value = alpha, .name = "alpha"});
  graph.Output("sum", graph.Sum(x));
  return graph.spec();
}

DirectGraph DirectTimes(int64_t n, double alpha, const std::string& device = "gpu") {
  return Must(DirectGraph::Make(Times({.buffer = 1, .n = n}, alpha), {{DType::kF32, n}},
                                CheckMode::kReport, {device}));
}

// As PyTorch does, it keeps only an instance of what `work` queues.
engine::hip::OwnedGraphExec Captured(hipStream_t stream, absl::FunctionRef<void()> work) {
  const StreamScope scope(stream);
  EXPECT_EQ(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal), hipSuccess);
  work();
  hipGraph_t graph = nullptr;
  EXPECT_EQ(hipStreamEndCapture(stream, &graph), hipSuccess);
  const engine::hip::OwnedGraph owner(graph);
  hipGraphExec_t instance = nullptr;
  EXPECT_EQ(hipGraphInstantiateWithFlags(&instance, graph, 0), hipSuccess);
  return engine::hip::OwnedGraphExec(instance);
}

// Multiplies `count` arrays of one element by their sum. The plan of a long list is on the device.
absl::Status EnqueueTimesSum(float* first, int64_t count) {
  Batch all;
  std::vector<void*> addresses;
  for (int64_t i = 0; i < count; ++i) {
    all.push_back({.buffer = static_cast<BufferId>(i + 1), .n = 1});
    addresses.push_back(first + i);
  }
  Graph graph;
  graph.Scal(all, graph.Merge(graph.Asum(all)));
  return Must(DirectGraph::Make(graph.spec(), std::vector<Parameter>(count, {DType::kF32, 1}),
                                CheckMode::kOff, {"gpu"}))
      .Enqueue(addresses);
}

class GpuViewTest : public ::testing::Test {
 protected:
  void SetUp() override {
    const char* backend = std::getenv("BLASD_TEST_BACKEND");
    if (backend == nullptr || std::string(backend) != "gpu") {
      GTEST_SKIP() << "it needs BLASD_TEST_BACKEND=gpu; simulated_view_test covers it otherwise";
    }
    client_ = Must(OpenLocalClient({.device = "gpu"}));
    for (auto& stream : streams_) stream = Must(engine::hip::NewStream());
    // A kernel's first launch loads it, which may wait for the device.
    const GpuFloats x(4);
    x.Fill(1, nullptr);
    ASSERT_OK(client_->Run(Times(Must(client_->View(x.span())).All(), 2)).status);
  }

  hipStream_t stream(size_t i = 0) const { return streams_[i].get(); }
  bool IsBusy(size_t i = 0) const { return hipStreamQuery(stream(i)) == hipErrorNotReady; }

  std::optional<Client> client_;
  std::array<engine::hip::OwnedStream, 2> streams_;
};

TEST_F(GpuViewTest, JobsAreQueuedBehindTheCallersWorkWithoutWaitingForIt) {
  const GpuFloats x(4);
  const Buffer view = Must(client_->View(x.span()));
  const DirectGraph direct = DirectTimes(4, 5);
  const StreamScope scope(stream());
  std::shared_ptr<void> hold = HoldStream(stream());
  x.Fill(1, stream());
  Job first = Must(client_->Submit(Times(view.All(), 2)));
  Job second = Must(client_->Submit(Times(view.All(), 3)));
  ASSERT_OK(direct.Enqueue({{x.data()}}));
  EXPECT_TRUE(IsBusy());
  EXPECT_FALSE(Must(first.Done()));
  EXPECT_FALSE(Must(second.Cancel()));
  hold.reset();
  EXPECT_THAT(x.Get(stream()), Each(30));
  EXPECT_THAT(Must(first.Wait().Reals("sum")), ElementsAre(8));
  EXPECT_THAT(Must(second.Wait().Reals("sum")), ElementsAre(24));
}

TEST_F(GpuViewTest, JobsOnOverlappingViewsAreOrderedAcrossStreams) {
  const GpuFloats x(4);
  const Buffer whole = Must(client_->View(x.span()));
  const Buffer end = Must(client_->View(x.span().last(3)));
  std::shared_ptr<void> hold = HoldStream(stream(0));
  x.Fill(1, stream(0));
  std::vector<Job> jobs;
  for (size_t i = 0; i < 4; ++i) {
    const StreamScope scope(stream(i % 2));
    jobs.push_back(Must(client_->Submit(Times((i % 2 == 0 ? whole : end).All(), 2))));
  }
  hold.reset();
  EXPECT_THAT(x.Get(stream(1)), ElementsAre(4, 16, 16, 16));
  EXPECT_THAT(Must(jobs[2].Wait().Reals("sum")), ElementsAre(28));
}

TEST_F(GpuViewTest, AHeldStreamDoesNotDelayAnother) {
  const GpuFloats x(4);
  const GpuFloats y(4);
  const Buffer x_view = Must(client_->View(x.span()));
  const Buffer y_view = Must(client_->View(y.span()));
  const std::shared_ptr<void> hold = HoldStream(stream(0));
  const StreamScope held(stream(0));
  const Job waiting = Must(client_->Submit(Times(x_view.All(), 2)));
  const StreamScope moving(stream(1));
  y.Fill(1, stream(1));
  EXPECT_THAT(Must(client_->Run(Times(y_view.All(), 2)).Reals("sum")), ElementsAre(8));
  EXPECT_TRUE(IsBusy(0));
}

TEST_F(GpuViewTest, TransfersAndJobsOnThePoolKeepTheirOrderWithViews) {
  const GpuFloats x(4);
  Buffer view = Must(client_->View(x.span()));
  const Buffer pooled = Must(client_->Upload(std::vector<float>(4, 1)));
  const StreamScope scope(stream());
  x.Fill(3, stream());
  EXPECT_THAT(Must(view.Download<float>()), Each(3));

  Graph adding;
  adding.Axpy(1.0, view.All(), pooled.All());
  for (const GraphSpec& graph : {Times(pooled.All(), 2), adding.spec(), Times(pooled.All(), 10)}) {
    ASSERT_OK(client_->Submit(graph).status());
  }
  EXPECT_THAT(Must(pooled.Download<float>()), Each(50));
}

TEST_F(GpuViewTest, ABufferWhoseAddressIsKnownFollowsTheCallersStream) {
  const Buffer x = Must(client_->Upload(std::vector<float>(4, 1)));
  const PreparedGraph doubling = Must(client_->Prepare(Times(x.All(), 2)));
  ASSERT_OK(doubling.Run().status);
  const StreamScope scope(stream());
  ASSERT_OK(DirectTimes(4, 5).Enqueue({{Must(x.Address())}}));
  EXPECT_THAT(Must(doubling.Run().Reals("sum")), ElementsAre(80));
}

// Rows that fill a tile need a second one when they start inside a packet.
TEST_F(GpuViewTest, OnePlanServesEveryAlignment) {
  for (const int64_t n : {1, 3, 4, 32, 1024, 8192}) {
    const GpuFloats x(n + 8);
    const Buffer aligned = Must(client_->View(x.span().first(n)));
    const PreparedGraph prepared = Must(client_->Prepare(Times(aligned.All(), 2)));
    const DirectGraph direct = DirectTimes(n, 3);
    for (size_t first = 0; first < 5; ++first) {
      x.Fill(1, nullptr);
      const Buffer view = Must(client_->View(x.span().subspan(first, n)));
      EXPECT_THAT(Must(prepared.Run({.buffers = {{aligned.id(), view.id()}}}).Reals("sum")),
                  ElementsAre(2 * n));
      EXPECT_THAT(Must(direct.Run({{x.data() + first}}).Reals("sum")), ElementsAre(6 * n));
      std::vector<float> expected(n + 8, 1);
      std::fill_n(&expected[first], n, 6);
      EXPECT_EQ(x.Get(nullptr), expected) << n << " from " << first;
    }
  }
}

// The tables differ in size, so that the ring wraps in many places, and the graphs die early.
TEST_F(GpuViewTest, ALoopMayOutrunTheDeviceByAnyNumberOfRuns) {
  constexpr int kRuns = 60;
  const GpuFloats totals(2);
  const StreamScope scope(stream());
  totals.Fill(1, stream());
  std::minstd_rand random(1);
  for (int run = 0; run < kRuns; ++run) {
    const auto count = static_cast<int64_t>(random() % 2 == 0 ? 1 : 40'000 + random() % 90'000);
    Graph graph;
    graph.Axpy(1.0, Piece{.buffer = 1, .n = 1}, Piece{.buffer = 1, .offset = 1, .n = 1});
    graph.Output("padding", graph.Iamax(Piece{.buffer = 1, .n = 0, .count = count}));
    ASSERT_OK(Must(DirectGraph::Make(graph.spec(), {{DType::kF32, 2}}, CheckMode::kOff, {"gpu"}))
                  .Enqueue({{totals.data()}}));
  }
  EXPECT_THAT(totals.Get(stream()), ElementsAre(1, 1 + kRuns));
}

TEST_F(GpuViewTest, ALongListKeepsItsPlanOnTheDeviceUntilItHasRun) {
  constexpr int64_t kArrays = 200;
  const GpuFloats x(kArrays);
  const StreamScope scope(stream());
  x.Fill(1, stream());
  ASSERT_OK(EnqueueTimesSum(x.data(), kArrays));
  const Buffer would_reuse_it = Must(client_->Zeros(DType::kF32, 1 << 12));
  EXPECT_THAT(x.Get(stream()), Each(kArrays));
  ASSERT_OK(DirectTimes(1, 1).Run({{x.data()}}).status);
  EXPECT_EQ(Must(client_->Info()).memory_used, would_reuse_it.length() * sizeof(float));
}

// The plans are made and dropped during the capture, and other runs come between the launches.
TEST_F(GpuViewTest, ACapturedRunHoldsWhatItNeedsForAsLongAsItsGraphLives) {
  constexpr int64_t kArrays = 200;
  const GpuFloats x(kArrays);
  const GpuFloats y(4);
  const StreamScope scope(stream());
  x.Fill(1, stream());
  y.Fill(1, stream());
  ASSERT_OK(EnqueueTimesSum(x.data(), kArrays));  // It loads the kernels.
  ASSERT_OK(EnqueueTimesSum(y.data(), 4));
  EXPECT_THAT(x.Get(stream()), Each(kArrays));

  engine::hip::OwnedGraphExec graph = Captured(stream(), [&] {
    EXPECT_OK(EnqueueTimesSum(x.data(), kArrays));
    EXPECT_OK(DirectTimes(kArrays, 1).Enqueue({{x.data()}}, {{.value = 0.5, .name = "alpha"}}));
  });
  EXPECT_THAT(x.Get(stream()), Each(kArrays));
  for (const float value : {1.0F, 2.0F, 3.0F}) {
    const Buffer would_reuse_it = Must(client_->Zeros(DType::kF32, 1 << 12));
    const auto other = Captured(stream(), [&] { EXPECT_OK(EnqueueTimesSum(y.data(), 4)); });
    ASSERT_OK(EnqueueTimesSum(y.data(), 4));
    x.Fill(value, stream());
    ASSERT_EQ(hipGraphLaunch(graph.get(), stream()), hipSuccess);
    EXPECT_THAT(x.Get(stream()), Each(value * value * kArrays / 2));
  }

  graph.reset();
  if (!BLASD_HAS_USER_OBJECTS) return;
  // A driver tells of a graph's end in its own time.
  const absl::Time deadline = absl::Now() + absl::Seconds(20);
  while (Must(client_->Info()).memory_used > 0 && absl::Now() < deadline) {
    ASSERT_OK(DirectTimes(1, 1).Enqueue({{x.data()}}));
    x.Get(stream());
  }
  EXPECT_EQ(Must(client_->Info()).memory_used, 0);
}

TEST_F(GpuViewTest, ACapturedClipTakesItsAlphaFromTheDevice) {
  constexpr int64_t kLength = 20'000;
  const GpuFloats x(2 * kLength);
  const GpuFloats alpha(1);
  const GpuFloats results(2);
  const Layout vector = Layout::Dense(Shape{kLength});
  const Routine routine =
      Must(BuildRoutine(Clipping{.scales = true,
                                 .has_alpha = true,
                                 .alpha = Array{3, DType::kF32, Layout::Dense({})},
                                 .gives_flag = true},
                        {.x = {{1, DType::kF32, vector}, {2, DType::kF32, vector}}, .buffers = 3}));
  std::vector<Parameter> parameters(5, {DType::kF32, 1});
  parameters[0].length = parameters[1].length = kLength;
  const DirectGraph clip = Must(DirectGraph::Make(routine.jobs.at(0), parameters, CheckMode::kOff,
                                                  {"gpu"}, Addresses::kTrusted));
  const auto enqueue = [&] {
    EXPECT_OK(clip.Enqueue(
        {{x.data(), x.data() + kLength, alpha.data(), results.data(), results.data() + 1}},
        {{.value = 100.0, .name = kMaxNormName}}));
  };
  enqueue();  // It loads the kernels.
  ASSERT_EQ(hipDeviceSynchronize(), hipSuccess);
  const auto graph = Captured(stream(), enqueue);

  struct Case {
    float element, alpha, norm, flag, scaled;
  };
  for (const Case& each :
       {Case{1, 0.25, 50, 0, 0.25}, Case{1, -2, 400, 0, -0.5}, Case{0x1p127, 1, INFINITY, 0, 0.5},
        Case{INFINITY, 2, INFINITY, 1, INFINITY}, Case{1, INFINITY, INFINITY, 1, 1}}) {
    x.Fill(each.element, stream());
    alpha.Fill(each.alpha, stream());
    ASSERT_EQ(hipGraphLaunch(graph.get(), stream()), hipSuccess);
    EXPECT_THAT(results.Get(stream()), ElementsAre(each.norm, each.flag));
    EXPECT_THAT(x.Get(stream()), Each(each.scaled));
  }
}

TEST_F(GpuViewTest, ACapturedRunOutlivesEveryClient) {
  const GpuFloats x(4);
  const auto graph =
      Captured(stream(), [&] { EXPECT_OK(DirectTimes(4, 3).Enqueue({{x.data()}})); });
  client_.reset();
  x.Fill(1, stream());
  ASSERT_EQ(hipGraphLaunch(graph.get(), stream()), hipSuccess);
  EXPECT_THAT(x.Get(stream()), Each(3));
}

TEST_F(GpuViewTest, AnInterruptEndsTheWaitAndNotTheRun) {
  const GpuFloats x(4);
  const DirectGraph direct = DirectTimes(4, 2);
  const StreamScope scope(stream());
  std::shared_ptr<void> hold = HoldStream(stream());
  x.Fill(1, stream());
  {
    const InterruptScope interrupt([] { return true; });
    EXPECT_TRUE(IsInterrupted(direct.Run({{x.data()}}).status));
  }
  hold.reset();
  EXPECT_THAT(x.Get(stream()), Each(2));
}

TEST_F(GpuViewTest, BadMemoryAndStreamsAreErrorsThatLeaveTheEngineWorking) {
  const GpuFloats x(4);
  x.Fill(1, nullptr);
  std::vector<float> on_host(4);
  const DirectGraph direct = DirectTimes(4, 2);
  const Buffer view = Must(client_->View(x.span()));
  EXPECT_TRUE(Is(client_->View(on_host).status(), Error::kInvalidPointer, "not a GPU's"));
  EXPECT_TRUE(Is(direct.Enqueue({{on_host.data()}}), Error::kInvalidPointer, "not a GPU's"));
  EXPECT_TRUE(Is(client_->View(std::span(x.data(), size_t{1} << 42)).status(),
                 Error::kInvalidPointer, "end of the memory"));
  Captured(stream(), [&] {
    EXPECT_TRUE(Is(direct.Run({{x.data()}}).status, Error::kInvalidValue, "captured"));
    EXPECT_TRUE(Is(client_->Run(Times(view.All(), 2)).status, Error::kInvalidValue, "captured"));
  });
  EXPECT_THAT(Must(client_->Run(Times(view.All(), 2)).Reals("sum")), ElementsAre(8));
}

TEST_F(GpuViewTest, TheLastDeviceWorksAndTheCurrentOneStays) {
  int count = 0;
  ASSERT_EQ(hipGetDeviceCount(&count), hipSuccess);
  EXPECT_TRUE(Is(OpenLocalClient({"gpu:" + std::to_string(count)}).status(), Error::kInternalError,
                 "past the last"));
  const std::string last = "gpu:" + std::to_string(count - 1);
  ASSERT_EQ(hipSetDevice(count - 1), hipSuccess);
  const GpuFloats x(4);
  x.Fill(1, nullptr);
  ASSERT_EQ(hipSetDevice(0), hipSuccess);

  const Client client = Must(OpenLocalClient({last}));
  const Buffer view = Must(client.View(x.span()));
  const Buffer pooled = Must(client.Upload(std::vector<float>(4, 1)));
  EXPECT_THAT(Must(client.Run(Times(view.All(), 2)).Reals("sum")), ElementsAre(8));
  EXPECT_THAT(Must(Must(client.Submit(Times(pooled.All(), 3))).Wait().Reals("sum")),
              ElementsAre(12));
  EXPECT_THAT(Must(DirectTimes(4, 2, last).Run({{x.data()}}).Reals("sum")), ElementsAre(16));
  int current = -1;
  ASSERT_EQ(hipGetDevice(&current), hipSuccess);
  EXPECT_EQ(current, 0);
  if (count == 1) return;
  EXPECT_TRUE(Is(client_->View(x.span()).status(), Error::kInvalidPointer, last));
  const StreamScope scope(stream());
  EXPECT_TRUE(Is(client.Run(Times(view.All(), 2)).status, Error::kInvalidValue, "another device"));
}

TEST_F(GpuViewTest, ThreadsWithTheirOwnStreamsLoseNoWrite) {
  constexpr int kJobs = 50;
  const GpuFloats x(2);
  x.Fill(1, nullptr);
  const Buffer view = Must(client_->View(x.span()));
  ASSERT_OK(view.Download<float>().status());
  Graph adding;
  adding.Axpy(1.0, Piece{.buffer = view.id(), .n = 1},
              Piece{.buffer = view.id(), .offset = 1, .n = 1});
  {
    std::vector<std::jthread> threads;
    for (size_t i = 0; i < 4; ++i) {
      threads.emplace_back([&, i] {
        const StreamScope scope(stream(i % 2));
        for (int job = 0; job < kJobs; ++job) EXPECT_OK(client_->Submit(adding.spec()).status());
      });
    }
  }
  EXPECT_THAT(Must(view.Download<float>()), ElementsAre(1, 1 + 4 * kJobs));
}

}  // namespace
}  // namespace blasd
