// What tenants can learn of each other, and what time does.
#include "server/tenants/tenants.h"

#include <atomic>
#include <string>
#include <thread>
#include <vector>

#include "blasd/graph.h"
#include "blasd/limits.h"
#include "engine/backend/cpu/cpu_backend.h"
#include "gmock/gmock.h"
#include "tests/engine/status_matchers.h"

namespace blasd::server {
namespace {

using engine::AcceptedJob;
using engine::Allocation;
using engine::JobSource;
using engine::WholeGraph;
using ::testing::IsEmpty;

constexpr int64_t kMemory = 16 << 20;
constexpr absl::Duration kTimeout = absl::Seconds(60);

struct User {
  Tenant& tenant;
  std::shared_ptr<Lease> lease = Must(tenant.CreateLease());

  BufferId Zeros(int64_t length) const {
    return Must(lease->Adopt(
        Must(tenant.account().buffers().Create({DType::kF32, length}, engine::Content::kZeros))));
  }
};

class TenantsTest : public ::testing::Test, protected engine::Observer {
 protected:
  static WholeGraph Norms(BufferId x, int64_t count = 1) {
    return {.spec = {.nodes = {{.op = Op::kNrm2,
                                .x = {{.buffer = x, .n = 1, .stride = 0, .count = count}}}},
                     .outputs = {{.name = "norms"}}}};
  }

  absl::StatusOr<std::shared_ptr<AcceptedJob>> Run(const User& user, JobSource source,
                                                   std::string_view id = "") {
    auto job = engine_.Submit(user.lease->owner(), {.source = std::move(source), .request_id = id});
    if (job.ok()) (*job)->done.WaitForNotification();
    return job;
  }

  // In steps, with Alice's lease alone renewed.
  void Pass(absl::Duration time) {
    for (; time > absl::ZeroDuration(); time -= kTimeout / 4) {
      ASSERT_OK(alice_.tenant.FindLease(alice_.lease->id()).status());
      tenants_.Age(kTimeout / 4);
    }
  }

  void OnJobEnd(const Outcome& /*outcome*/, absl::Duration /*latency*/) override { ++ended_; }

  std::atomic<int64_t> ended_ = 0;
  const std::unique_ptr<engine::Backend> backend_ = engine::OpenCpuBackend();
  engine::Engine engine_{*backend_, {.memory_limit = kMemory, .observer = this}};
  Tenants tenants_{
      engine_,
      {.limits = {{.host_memory = 1 << 22}}, .lease_timeout = kTimeout, .keeps_time = false}};
  const User alice_{tenants_.Get("alice")};
  const User bob_{tenants_.Get("bob")};
};

TEST_F(TenantsTest, AnotherTenantsThingsAreRefusedAsIfTheyDidNotExist) {
  const BufferId x = alice_.Zeros(1);
  ASSERT_OK(alice_.lease->NameBuffer(x, "x", std::nullopt));
  const auto attempts = [&] {
    const auto never = [] { return false; };
    engine::BufferStore& store = bob_.tenant.account().buffers();
    return std::vector{
        Run(bob_, Norms(x)).status(),
        engine_.Explain(bob_.tenant.account(), Norms(x)).status(),
        store.FindWritable(x).status(),
        engine_.transfers()
            .Download(
                store, {.buffer = x}, [](auto...) { return absl::OkStatus(); }, never)
            .status(),
        bob_.lease->NameBuffer(x, "x", std::nullopt),
        bob_.tenant.names().Open("x").status(),
        bob_.tenant.names().Remove("x"),
        bob_.tenant.FindLease(alice_.lease->id()).status(),
        bob_.tenant.CloseLease(alice_.lease->id())};
  };
  const std::vector<absl::Status> while_they_exist = attempts();
  for (const absl::Status& status : while_they_exist)
    EXPECT_TRUE(absl::IsNotFound(status)) << status;
  EXPECT_THAT(bob_.tenant.names().ListAfter("", 10), IsEmpty());
  ASSERT_OK(alice_.tenant.names().Remove("x"));
  ASSERT_OK(alice_.tenant.CloseLease(alice_.lease->id()));
  EXPECT_EQ(attempts(), while_they_exist);
}

TEST_F(TenantsTest, AnotherTenantsWorkShowsInNoFigureCacheOrId) {
  ASSERT_OK(Run(alice_, Norms(alice_.Zeros(kMemory / 8)), "id").status());
  const DaemonInfo info = engine_.Info(bob_.tenant.account());
  EXPECT_EQ(info.memory_used + info.buffers + info.jobs_finished + info.passes, 0);
  EXPECT_EQ(engine_.Info().jobs_finished, 1);
  EXPECT_THAT(bob_.tenant.account().buffers().Allocate(kMemory).status().ToString(),
              ::testing::AllOf(::testing::HasSubstr("MEMORY_ERROR"),
                               ::testing::Not(::testing::HasSubstr(std::to_string(kMemory / 2)))));
  EXPECT_FALSE(Must(Run(bob_, Norms(bob_.Zeros(kMemory / 8)), "id"))->outcome.stats.plan_cache_hit);
}

// Scratch is not cleared, so this holds only as long as no pass reads what no pass wrote.
TEST_F(TenantsTest, WhatAnotherTenantLeftInThePoolChangesNoResult) {
  const BufferId x = bob_.Zeros(1 << 18);
  const Piece whole{.buffer = x, .n = 1 << 18};
  const Piece rows{.buffer = x, .n = 4, .count = 1000};
  const Piece quick_return{.buffer = x, .n = 0, .count = 1000};
  for (const Piece& piece : {whole, rows, quick_return}) {
    blasd::Graph graph;
    const Value norms = graph.Nrm2(piece);
    graph.Scal(piece, graph.Nrm2(norms) + 1.0);
    graph.Output("spread", norms + graph.Asum(graph.Iamax(piece)) + graph.Dot(piece, piece));
    std::vector<std::string> results;
    for (const std::byte secret : {std::byte{0}, std::byte{0x5a}}) {
      std::vector<Allocation> left;
      for (int64_t bytes = kMemory; bytes >= kernels::kAlignment; bytes /= 2) {
        while (auto allocation =
                   alice_.tenant.account().buffers().Allocate(bytes).value_or(nullptr)) {
          std::fill_n(allocation.get(), bytes, secret);
          left.push_back(std::move(allocation));
        }
      }
      left.clear();
      const auto job = Must(Run(bob_, WholeGraph{.spec = graph.spec()}));
      ASSERT_OK(job->outcome.status);
      results.push_back(job->outcome.outputs.at(0).data);
    }
    EXPECT_EQ(results[0], results[1]);
  }
}

TEST_F(TenantsTest, TheLargeOutputOfALostAnswerIsFreedSomeTimeAfterItsRepeats) {
  const auto job = Must(Run(alice_, Norms(alice_.Zeros(1), kMaxReplyBytes)));
  const auto answer = [&] { return Must(alice_.lease->AdoptOverflow(*job)).at(0); };
  const auto exists = [&](BufferId id) { return alice_.tenant.account().buffers().Find(id).ok(); };
  const BufferId lost = answer();
  const BufferId repeat = answer();
  Pass(3 * kTimeout);
  EXPECT_TRUE(exists(lost) && exists(repeat));

  ASSERT_OK(alice_.lease->FreeBuffer(repeat));
  const BufferId later = answer();
  Pass(kTimeout);
  EXPECT_TRUE(exists(lost)) << "another thread of the client may be about to download it";
  Pass(kTimeout / 4);
  EXPECT_FALSE(exists(lost));
  EXPECT_TRUE(exists(later));
}

TEST_F(TenantsTest, ALargeOutputCannotBeChangedBeforeItIsGivenAgain) {
  const auto job = Must(Run(alice_, Norms(alice_.Zeros(1), kMaxReplyBytes)));
  const BufferId output = Must(alice_.lease->AdoptOverflow(*job)).at(0);
  const GraphSpec scal{
      .nodes = {{.op = Op::kScal, .x = {{.buffer = output, .n = 1}}, .operands = {Constant{2.0}}}}};
  EXPECT_TRUE(
      Is(Run(alice_, WholeGraph{.spec = scal}).status(), Error::kInvalidValue, "only be read"));
  EXPECT_TRUE(
      Is(alice_.tenant.account().buffers().FindWritable(output).status(), Error::kInvalidValue));
  EXPECT_OK(Run(alice_, Norms(output)).status());
}

TEST_F(TenantsTest, ALeaseLapsesAfterItsTimeoutAndNoSooner) {
  Pass(kTimeout);
  EXPECT_EQ(tenants_.Count().leases, 2);
  Pass(kTimeout / 4);
  EXPECT_EQ(tenants_.Count().leases, 1);
}

TEST_F(TenantsTest, AnIdOutlastsItsResultAndIsForgottenOnlyOnTime) {
  const WholeGraph graph = Norms(alice_.Zeros(1), 1 << 14);
  for (int i = 0; i < 200; ++i) ASSERT_OK(Run(alice_, graph, std::to_string(i)).status());
  const engine::Quota& host = alice_.tenant.account().quotas().host_memory;
  EXPECT_LT(host.used(), 2 * host.limit() / engine::kRememberedMemoryDivisor);

  Pass(2 * tenants_.retry_window());
  EXPECT_TRUE(Is(Run(alice_, graph, "0").status(), Error::kOutcomeUnknown));
  EXPECT_OK(Run(alice_, graph, "199").status());
  EXPECT_EQ(ended_, 200);
  Pass(kTimeout / 4);
  EXPECT_EQ(alice_.tenant.account().quotas().request_ids.used(), 0);
}

TEST_F(TenantsTest, AJobThatRacesItsLeasesEndIsEitherRefusedOrAnswered) {
  const WholeGraph graph = Norms(alice_.Zeros(1));
  int64_t accepted = 0;
  for (int round = 0; round < 200; ++round) {
    const User user{alice_.tenant};
    const std::jthread closer([&] { EXPECT_OK(user.tenant.CloseLease(user.lease->id())); });
    auto job = Run(user, graph);
    for (; job.ok(); job = Run(user, graph)) ++accepted;
    EXPECT_TRUE(Is(job.status(), Error::kInvalidHandle));
  }
  engine_.Stop();
  EXPECT_EQ(ended_, accepted);
}

}  // namespace
}  // namespace blasd::server
