#include <chrono>
#include <cmath>
#include <future>
#include <numeric>
#include <thread>
#include <vector>

#include "blasd/limits.h"
#include "engine/jobs/plan_cache.h"
#include "tests/service/client_fixture.h"

namespace blasd {
namespace {

using ::testing::ElementsAre;
using JobTest = ClientTest;
using JobOverGrpcTest = DaemonTest;

constexpr int64_t kManyItems = 2 * kMaxReplyBytes;

TEST_F(JobTest, TheMainJobIsOnePassAndIsPlannedOnce) {
  for (const bool again : {false, true}) {
    const Buffer x = Floats({3, -4, 12, 5});
    Graph graph;
    graph.Scal(x.Rows(2), again ? 4.0 : 2.0);
    graph.Output("norms", graph.Nrm2(x.Rows(2)));
    graph.Output("peaks", graph.Iamax(x.Rows(2)));
    const Outcome outcome = client().Run(graph.spec());
    EXPECT_THAT(Must(outcome.Reals("norms")), again ? ElementsAre(20, 52) : ElementsAre(10, 26));
    EXPECT_THAT(Must(outcome.Integers("peaks")), ElementsAre(2, 1));
    EXPECT_EQ(outcome.stats.passes, 1);
    EXPECT_EQ(outcome.stats.plan_cache_hit, again);
    if (again) {
      EXPECT_EQ(outcome.stats.graph_cache_hit, Info().backend == "gpu");
    }
  }
  EXPECT_EQ(Info().jobs_finished, 2);
  EXPECT_EQ(Info().passes, 2);
  EXPECT_EQ(Info().plan_cache_hits, 1);
}

TEST_F(JobTest, ThePlanCacheForgetsWhatWasUsedLongestAgo) {
  const Buffer x = Must(client().Zeros(DType::kF32, 2 * engine::kMaxCachedPlans));
  const auto hits = [&](int64_t n) {
    return client().Run(ScaleAndMeasure(Piece{.buffer = x.id(), .n = n}, 2)).stats.plan_cache_hit;
  };
  for (int64_t n = 1; n <= int64_t{engine::kMaxCachedPlans}; ++n) ASSERT_FALSE(hits(n));
  EXPECT_TRUE(hits(1));
  EXPECT_FALSE(hits(x.length()));
  EXPECT_TRUE(hits(1));
  EXPECT_FALSE(hits(2));
}

TEST_F(JobTest, ARefusedJobChangesNothingAndTheEngineGoesOn) {
  const Buffer x = Floats({3, 4});
  const BufferId freed = Floats({1}).id();
  const auto after_a_scal = [&](NodeSpec bad) {
    GraphSpec graph = ScaleAndMeasure(x.All(), 2);
    graph.nodes.push_back(std::move(bad));
    return client().Run(graph).status;
  };
  EXPECT_TRUE(
      Is(after_a_scal({.x = {{.buffer = freed, .n = 1}}}), Error::kInvalidPointer, "nodes[2]"));
  EXPECT_TRUE(
      Is(after_a_scal({.x = {{.buffer = x.id(), .n = 3}}}), Error::kInvalidSize, "nodes[2]"));
  EXPECT_TRUE(Is(after_a_scal({.operands = {NodeRef{5}}}), Error::kInvalidValue, "nodes[2]"));
  EXPECT_TRUE(
      Is(after_a_scal({.op = static_cast<Op>(200)}), Error::kNotImplemented, "nodes[2].op"));
  EXPECT_TRUE(Is(client().Run(ScaleAndMeasure(x.All(), 2), {static_cast<CheckMode>(9)}).status,
                 Error::kNotImplemented, "check"));
  EXPECT_THAT(Must(client().Run(ScaleAndMeasure(x.All(), 1)).Reals("norms")), ElementsAre(5));
}

TEST_F(JobTest, AFailedCheckComesBackWithItsReport) {
  const Buffer x = Floats({1, 3e38F});
  const Outcome outcome = client().Run(ScaleAndMeasure(x.All(), 2), {.check = CheckMode::kFail});
  EXPECT_TRUE(Is(outcome.status, Error::kCheckNumericsFail));
  EXPECT_THAT(outcome.changed, ElementsAre(x.id()));
  EXPECT_THAT(
      outcome.report,
      ::testing::Contains(Finding{
          .operand = "x", .side = Side::kAfter, .inf = 1, .first_nonfinite = ElementIndex{0, 1}}));
}

TEST_F(JobTest, AQueuedJobCanBeCancelledAndARunningOneCannot) {
  const Buffer x = Floats({1});
  gate_->Hold();
  Job running = Must(client().Submit(ScaleAndMeasure(x.All(), 2)));
  Job queued = Must(client().Submit(ScaleAndMeasure(x.All(), 3)));
  EXPECT_FALSE(Must(running.Done()));
  EXPECT_FALSE(Must(running.Cancel()));
  EXPECT_TRUE(Must(queued.Cancel()));
  EXPECT_TRUE(Must(queued.Cancel()));
  EXPECT_TRUE(Must(queued.Done()));
  EXPECT_TRUE(absl::IsCancelled(queued.Wait().status));
  gate_->Release();
  EXPECT_THAT(Read(x), ElementsAre(2));
  EXPECT_FALSE(Must(running.Cancel()));
}

TEST_F(JobTest, AWaitThatTimesOutCanBeRepeated) {
  const Buffer x = Floats({1});
  gate_->Hold();
  Job job = Must(client().Submit(ScaleAndMeasure(x.All(), 2)));
  EXPECT_TRUE(absl::IsDeadlineExceeded(job.Wait(absl::Milliseconds(5)).status));
  gate_->Release();
  for (int i = 0; i < 2; ++i) EXPECT_THAT(Must(job.Wait().Reals("norms")), ElementsAre(2));
}

TEST_F(JobTest, AJobHoldsBuffersThatWereFreed) {
  gate_->Hold();
  Job job = Must(client().Submit(ScaleAndMeasure(Floats({3, 4}).All(), 2)));
  EXPECT_EQ(Info().buffers, 0);
  Floats({100, 100});
  gate_->Release();
  EXPECT_THAT(Must(job.Wait().Reals("norms")), ElementsAre(10));
  EXPECT_EQ(Info().memory_used, 0);
}

TEST_F(JobTest, TransfersTakeTheirTurnAmongJobsThatWereForgotten) {
  Buffer x = Floats({1, 1});
  gate_->Hold();
  for (const double alpha : {2, 3}) Must(client().Submit(ScaleAndMeasure(x.All(), alpha)));
  const int64_t before = Info().memory_used;
  auto write = std::async(std::launch::async, [&] {
    const std::vector<float> seven = {7};
    return x.Write(0, std::as_bytes(std::span(seven)));
  });
  WaitUntil([&] { return Info().memory_used > before; });  // It is staged.
  gate_->Release();
  ASSERT_OK(write.get());
  EXPECT_THAT(Read(x), ElementsAre(7, 6));
}

TEST_F(JobTest, AStreamKeepsOrderAndGoesOnAfterARefusal) {
  const Buffer sum = Floats({0});
  const Buffer one = Floats({1});
  Graph count;
  count.Axpy(1.0, one.All(), sum.All());
  count.Output("sum", count.Asum(sum.All()));

  JobStream stream = client().OpenStream();
  std::vector<std::future<Outcome>> refused;
  std::vector<std::future<Outcome>> counted;
  for (int i = 0; i < 5000; ++i) {
    counted.push_back(stream.Submit(count.spec()));
    if (i % 100 == 0) refused.push_back(stream.Submit(ScaleAndMeasure(Piece{.n = 1}, 2)));
  }
  for (int i = 0; i < std::ssize(counted); ++i) {
    ASSERT_THAT(Must(counted[i].get().Reals("sum")), ElementsAre(i + 1));
  }
  for (auto& future : refused) EXPECT_TRUE(Is(future.get().status, Error::kInvalidPointer));
}

TEST_F(JobTest, AStreamsRunIsAnsweredAfterTheJobsBeforeIt) {
  const Buffer x = Floats({1});
  const Buffer y = Floats({1});
  JobStream stream = client().OpenStream();
  for (int round = 1; round <= 50; ++round) {
    const std::future<Outcome> earlier = stream.Submit(ScaleAndMeasure(x.All(), -1));
    EXPECT_THAT(Must(stream.Run(ScaleAndMeasure(y.All(), 2)).Reals("norms")),
                ElementsAre(std::ldexp(1, round)));
    ASSERT_EQ(earlier.wait_for(std::chrono::seconds(0)), std::future_status::ready);
  }
}

TEST_F(JobTest, AStreamThatIsAskedToStopRunsNothingBehindAFailure) {
  const Buffer x = Floats({1});
  const Buffer huge = Floats({3e38F});
  const GraphSpec twice = ScaleAndMeasure(x.All(), 2);
  const std::vector<GraphSpec> failures = {ScaleAndMeasure(huge.All(), 2),
                                           ScaleAndMeasure(Piece{.n = 1}, 2),
                                           {.outputs = {{.name = "\xff"}}}};
  for (const GraphSpec& failure : failures) {
    JobStream stream = client().OpenStream({.stop_on_failure = true});
    gate_->Hold();
    auto before = stream.Submit(twice);
    auto failed = stream.Submit(failure, {.check = CheckMode::kFail});
    auto behind = stream.Submit(twice);
    gate_->Release();
    EXPECT_OK(before.get().status);
    EXPECT_TRUE(ErrorOf(failed.get().status).has_value());
    EXPECT_EQ(behind.get().status, Skipped());
    EXPECT_EQ(stream.Run(twice).status, Skipped());
  }
  EXPECT_THAT(Read(x), ElementsAre(8));
}

TEST_F(JobTest, ThreadsCanShareAStream) {
  const Buffer sum = Floats({0});
  const Buffer one = Floats({1});
  Graph count;
  count.Axpy(1.0, one.All(), sum.All());
  for (const bool stop_on_failure : {false, true}) {
    JobStream stream = client().OpenStream({.stop_on_failure = stop_on_failure});
    std::vector<std::jthread> workers(3);
    for (std::jthread& worker : workers) {
      worker = std::jthread([&] {
        for (int i = 0; i < 50; ++i) {
          EXPECT_OK(stream.Run(count.spec()).status);
          stream.Submit(count.spec());
        }
      });
    }
  }
  EXPECT_THAT(Read(sum), ElementsAre(600));
}

TEST_F(JobTest, AClientThatLeavesTakesItsQueuedJobsWithIt) {
  const Buffer x = Floats({1});
  gate_->Hold();
  Job running = Must(client().Submit(ScaleAndMeasure(x.All(), 2)));
  Must(NewClient().Submit(ScaleAndMeasure(x.All(), 3)));
  gate_->Release();
  EXPECT_THAT(Read(x), ElementsAre(2));
}

TEST_F(JobTest, ClientsThatShareABufferLoseNoUpdate) {
  const Buffer sum = Floats({0});
  const Buffer one = Floats({1});
  Graph count;
  count.Axpy(1.0, one.All(), sum.All());
  {
    std::vector<std::jthread> workers;
    for (int worker = 0; worker < 4; ++worker) {
      workers.emplace_back([&] {
        JobStream stream = NewClient().OpenStream();
        for (int i = 0; i < 500; ++i) stream.Submit(count.spec());
      });
    }
  }
  EXPECT_THAT(Read(sum), ElementsAre(2000));
}

TEST_F(JobTest, ALargeResultArrivesByEveryPathAndLeavesNoBuffer) {
  std::vector<float> elements(kManyItems);
  std::iota(elements.begin(), elements.end(), 0.0F);
  const std::vector<double> expected(elements.begin(), elements.end());
  const Buffer x = Floats(elements);
  const int64_t used = Info().memory_used;
  const GraphSpec graph = ScaleAndMeasure(x.Rows(1), -1);

  EXPECT_TRUE(Must(client().Run(graph).Reals("norms")) == expected);
  EXPECT_TRUE(Must(Must(client().Submit(graph)).Wait().Reals("norms")) == expected);
  EXPECT_TRUE(Must(client().OpenStream().Submit(graph).get().Reals("norms")) == expected);
  EXPECT_EQ(Info().memory_used, used);

  Must(client().Submit(graph));  // Nobody collects this one.
  WaitUntil([&] { return Info().memory_used == used; });
  EXPECT_EQ(Info().buffers, 1);
}

TEST_F(JobOverGrpcTest, AnswersThatEndTogetherStayWithinGrpcsDefaultLimit) {
  const Buffer x = Floats(std::vector<float>(kMaxReplyBytes / sizeof(float), -2));
  const Buffer first = Floats({1});
  Graph graph;
  graph.Output("norms", graph.Nrm2(x.Rows(1)));
  JobStream stream = client().OpenStream();
  gate_->Hold();
  // The others' answers pile up behind this chain's.
  for (int i = 0; i < 100; ++i) stream.Submit(ScaleAndMeasure(first.All(), -1));
  std::vector<std::future<Outcome>> answers(8);
  for (auto& answer : answers) answer = stream.Submit(graph.spec());
  WaitUntil([&] { return daemon_->Read().queued_jobs + daemon_->Read().running_jobs == 108; });
  gate_->Release();
  for (auto& answer : answers) {
    EXPECT_TRUE(Must(answer.get().Reals("norms")) == std::vector<double>(x.length(), 2));
  }
}

TEST_F(JobOverGrpcTest, ARequestTooLargeToSendIsInvalidSizeAndSparesTheStream) {
  const Buffer x = Floats({3, 4});
  GraphSpec huge = ScaleAndMeasure(x.All(), 2);
  huge.outputs[0].name.assign(size_t{70} << 20, 'a');
  EXPECT_TRUE(Is(client().Run(huge).status, Error::kInvalidSize, "the request has"));
  JobStream stream = client().OpenStream();
  EXPECT_TRUE(Is(stream.Submit(huge).get().status, Error::kInvalidSize));
  EXPECT_OK(stream.Submit(ScaleAndMeasure(x.All(), 2)).get().status);
}

TEST_F(JobOverGrpcTest, ARequestPastGrpcsDefaultLimitIsTaken) {
  const Buffer x = Floats({-3, 4});
  Batch items;
  for (int i = 0; i < 400'000; ++i) items.push_back({.buffer = x.id(), .offset = i % 2, .n = 1});
  Graph graph;
  graph.Output("sum", graph.Asum(graph.Nrm2(items)));
  EXPECT_EQ(Must(client().Explain(graph.spec())).reads, 1'600'000);
}

TEST_F(JobOverGrpcTest, TheInProcessChannelServesEveryKindOfCall) {
  const Client embedded = Must(Client::Connect(daemon_->InProcessChannel()));
  const Buffer x = Must(embedded.Upload(std::vector<float>(kManyItems, 1)));
  JobStream stream = embedded.OpenStream();
  for (int i = 0; i < 3; ++i) stream.Submit(ScaleAndMeasure(x.All(), 2));
  EXPECT_OK(stream.Submit(ScaleAndMeasure(x.Rows(1), 2)).get().status);
  EXPECT_TRUE(Read(x) == std::vector<float>(kManyItems, 16));
}

}  // namespace
}  // namespace blasd
