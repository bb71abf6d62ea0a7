// Drives the real engine, scheduler and pool from a seed, on one thread, against a simple model.
// $BLASD_SIMULATION_JOBS and $BLASD_SIMULATION_SEED set how long it runs, and where it starts.
#include <algorithm>
#include <array>
#include <deque>
#include <iostream>
#include <map>
#include <random>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "gmock/gmock.h"
#include "server/tenants/tenants.h"
#include "tests/engine/status_matchers.h"
#include "tests/simulation/model.h"
#include "tests/simulation/records.h"
#include "tests/simulation/simulated_device.h"

namespace blasd::engine {
namespace {

using Kind = ModelJob::Kind;

constexpr int kTenants = 3;
constexpr size_t kBuffersPerTenant = 10;
constexpr size_t kRepeatableRequests = 32;
constexpr int kStepsPerLife = 4000;
constexpr absl::Duration kLeaseTimeout = absl::Minutes(1);

bool Never() { return false; }

// One daemon, from its start to its stop or a device fault.
class Life final : private Observer {
 public:
  Life(uint64_t seed, Events& events) : random_(seed), events_(events) {
    for (int i = 0; i < kTenants; ++i) {
      users_[i].tenant = &tenants_.Get(absl::StrCat(i));
      for (auto& lease : users_[i].leases) lease = Must(users_[i].tenant->CreateLease());
    }
  }
  // Lets the engine stop even after a failed assertion.
  ~Life() override {
    while (device_.running() > 0) device_.Finish(0);
  }

  void Live() {
    for (int step = 0; step < kStepsPerLife && !::testing::Test::HasFailure(); ++step) {
      // The device is by turns faster and slower than its clients, so queues fill and empty.
      if (step % 200 == 0) pace_ = 20 + Below(50);
      if (Below(100) < pace_) {
        if (device_.running() > 0) device_.Finish(Below(device_.running()));
      } else {
        Act(static_cast<int>(Below(kTenants)));
      }
      // As a stream does after each message, while all else goes on.
      if (Below(4) == 0) Dispatch();
      Retire();
    }
    Dispatch();
    if (Below(2) == 0) Break();
    End();
  }

 private:
  size_t Below(size_t bound) { return random_() % bound; }

  server::TenantsOptions Options() const {
    return {.limits = {{.device_memory = memory_ / 2, .host_memory = 256 << 10, .queued_jobs = 24}},
            .lease_timeout = kLeaseTimeout,
            .keeps_time = false};
  }

  void OnJobEnd(const Outcome& /*outcome*/, absl::Duration /*latency*/) override { ++answers_; }

  void Dispatch() { engine_.Dispatch(std::exchange(undispatched_, {}), /*caller_waits=*/false); }

  void Act(int tenant) {
    User& user = users_[tenant];
    std::shared_ptr<Lease>& lease = user.leases[Below(kLeasesPerTenant)];
    const size_t roll = Below(100);
    if (user.buffers.size() < kBuffersPerTenant) return Create(user, *lease);
    if (roll < 72) return Submit(tenant, *lease);
    if (roll < 80) return Repeat(user, *lease);
    if (roll < 84) return Cancel();
    if (roll < 90) return Transfer(user);
    if (roll < 93) return FreeOrName(user);
    if (roll < 96) return Trespass(user, *lease, users_[(tenant + 1) % kTenants]);
    if (roll < 97) return EndLease(tenant, lease);
    if (roll < 98) return device_.set_out_of_memory(Below(3) == 0);
    std::erase_if(user.buffers, [](const auto& buffer) { return !buffer->alive; });
  }

  std::shared_ptr<ModelBuffer> AnyBuffer(User& user) {
    return user.buffers[Below(user.buffers.size())];
  }

  // Sends new elements, or only half of them.
  void Upload(User& user, ModelBuffer& buffer, bool broken) {
    std::vector<double> elements(kModelLength);
    for (double& element : elements) element = static_cast<double>(Below(2001)) - 1000;
    auto bytes = std::as_bytes(std::span(elements).first(broken ? kModelLength / 2 : kModelLength));
    HostPieces chunk(&bytes, 1);
    const absl::Status status = engine_.transfers().Upload(
        user.tenant->account().buffers(), {.buffer = buffer.id},
        [&] { return std::exchange(chunk, {}); }, Never);
    if (ErrorOf(status) == Error::kMemoryError) return;
    EXPECT_EQ(status.ok(), !broken) << status;
    if (status.ok()) buffer.elements = elements;
    if (broken) ++events_["broken uploads"];
  }

  std::vector<double> Download(User& user, BufferId id) {
    std::string bytes;
    const auto append = [&](size_t size, ChunkFiller fill) {
      bytes.resize(bytes.size() + size);
      return fill(std::as_writable_bytes(std::span(bytes).last(size)));
    };
    EXPECT_OK(engine_.transfers()
                  .Download(user.tenant->account().buffers(), {.buffer = id}, append, Never)
                  .status());
    const auto* first = reinterpret_cast<const double*>(bytes.data());
    return {first, first + bytes.size() / sizeof(double)};
  }

  void Create(User& user, Lease& lease) {
    const bool zeros = Below(4) == 0;
    auto created = user.tenant->account().buffers().Create(
        {DType::kF64, kModelLength}, zeros ? Content::kZeros : Content::kToBeUploaded);
    auto buffer =
        std::make_shared<ModelBuffer>(ModelBuffer{.lease = lease.id(), .alive = created.ok()});
    user.buffers.push_back(buffer);
    if (!created.ok()) {
      EXPECT_TRUE(Is(created.status(), Error::kMemoryError));
      ++events_["failed allocations"];
      return;
    }
    buffer->id = Must(lease.Adopt(*std::move(created)));
    if (!zeros) Upload(user, *buffer, /*broken=*/false);
  }

  // A transfer would block this one thread, so it takes a buffer that no job is using.
  void Transfer(User& user) {
    const auto buffer = AnyBuffer(user);
    if (!buffer->alive || buffer->jobs > 0) return;
    EXPECT_EQ(Download(user, buffer->id), buffer->elements);
    if (Below(2) == 0) Upload(user, *buffer, /*broken=*/Below(3) == 0);
  }

  void FreeOrName(User& user) {
    const auto buffer = AnyBuffer(user);
    if (!buffer->alive) return;
    if (buffer->lease == 0) {
      EXPECT_OK(user.tenant->names().Remove(buffer->name));
      buffer->alive = false;
      return;
    }
    const auto lease = Must(user.tenant->FindLease(buffer->lease));
    if (Below(2) == 0) {
      EXPECT_OK(lease->FreeBuffer(buffer->id));
      buffer->alive = false;
      return;
    }
    const std::string name = absl::StrCat("name", Below(2));
    const absl::Status named = lease->NameBuffer(buffer->id, name, std::nullopt);
    if (ErrorOf(named) == Error::kMemoryError) return;
    EXPECT_OK(named);
    for (const auto& other : user.buffers) other->alive &= other->name != name;
    buffer->name = name;
    buffer->lease = 0;
  }

  ModelJob AnyJob(User& user) {
    const auto kind = Below(400) == 0 ? Kind::kLarge : static_cast<Kind>(Below(5));
    const double alpha = std::array{-1.0, 0.5, -0.5, 2.0}[Below(4)];
    ModelJob job{.kind = kind, .alpha = alpha, .x = AnyBuffer(user), .y = AnyBuffer(user)};
    if (!job.reads_x()) job.x = job.y;
    return job;
  }

  void Submit(int tenant, Lease& lease) {
    User& user = users_[tenant];
    const ModelJob model = AnyJob(user);
    JobSource source = WholeGraph{.spec = model.Spec()};
    uint64_t graph_id = 0;
    if (Below(8) == 0) {
      if (auto prepared = engine_.Prepare(lease.owner(), std::get<WholeGraph>(source));
          prepared.ok()) {
        graph_id = *prepared;
        source = PreparedRun{.graph_id = graph_id};
      }
    }
    // A prepared graph runs twice, the second time from its cached operands. Half of them are
    // left for the lease's end.
    for (int run = 0; run < (graph_id != 0 ? 2 : 1); ++run) Send(tenant, lease, model, source);
    if (graph_id != 0 && Below(2) == 0) {
      EXPECT_OK(lease.owner().ReleaseGraph(graph_id));
    }
  }

  void Send(int tenant, Lease& lease, const ModelJob& model, const JobSource& source) {
    User& user = users_[tenant];
    const std::string id = absl::StrCat(++user.ids);
    const auto job = engine_.Accept(lease.owner(), {.source = source, .request_id = id});
    const bool valid = model.x->alive && model.y->alive;
    if (!job.ok()) {
      const bool full = absl::IsResourceExhausted(job.status());
      EXPECT_TRUE(full || (!valid && Is(job.status(), Error::kInvalidPointer))) << job.status();
      ++events_[full ? "refused as full" : "refused for a freed buffer"];
      return;
    }
    EXPECT_TRUE(valid);
    EXPECT_GT((*job)->ticket, std::exchange(last_ticket_, (*job)->ticket)) << "it is not a new job";
    undispatched_.push_back((*job)->ticket);
    ++model.x->jobs;
    ++model.y->jobs;
    ++jobs_;
    accepted_.push_back({.model = model, .tenant = tenant, .job = *job});
    user.requests.push_back({.id = id, .source = source, .ticket = (*job)->ticket, .sent = now_});
    if (user.requests.size() > kRepeatableRequests) {
      if (Below(2) == 0) user.tenant->account().requests().Settle({{user.requests.front().id}});
      user.requests.pop_front();
    }
  }

  // As after a lost answer, from any of the tenant's leases.
  void Repeat(User& user, Lease& lease) {
    if (user.requests.empty()) return;
    const Request& request = user.requests[Below(user.requests.size())];
    if (now_ - request.sent >= tenants_.retry_window()) return;
    if (Below(4) == 0) {
      const auto other =
          engine_.Submit(lease.owner(), {.source = WholeGraph(), .request_id = request.id});
      EXPECT_TRUE(Is(other.status(), Error::kInvalidValue, "another job"));
      return;
    }
    const auto job =
        engine_.Submit(lease.owner(), {.source = request.source, .request_id = request.id});
    EXPECT_TRUE(job.ok() ? (*job)->ticket == request.ticket
                         : Is(job.status(), Error::kOutcomeUnknown))
        << job.status();
    ++events_[job.ok() ? "repeats answered" : "repeats of a dropped result"];
  }

  void Cancel() {
    if (accepted_.empty()) return;
    Accepted& victim = accepted_[Below(accepted_.size())];
    const bool queued = engine_.StateOf(*victim.job) == JobState::kQueued;
    const bool cancelled = engine_.Cancel(*victim.job);
    EXPECT_TRUE(queued ? cancelled : !cancelled || victim.may_be_cancelled);
    victim.may_be_cancelled |= cancelled;
    victim.must_be_cancelled |= cancelled;
  }

  void Trespass(User& user, Lease& lease, User& other) {
    EXPECT_TRUE(Is(user.tenant->FindLease(other.leases[0]->id()).status(), Error::kInvalidHandle));
    if (other.buffers.empty()) return;
    const auto job =
        engine_.Submit(lease.owner(), {.source = WholeGraph{.spec = AnyJob(other).Spec()}});
    EXPECT_TRUE(absl::IsResourceExhausted(job.status()) ||
                Is(job.status(), Error::kInvalidPointer));
  }

  // The client says goodbye, or is cut off and lapses. Then another takes its place.
  void EndLease(int tenant, std::shared_ptr<Lease>& lease) {
    User& user = users_[tenant];
    bool named_writes_ahead = false;
    for (auto later = accepted_.rbegin(); later != accepted_.rend(); ++later) {
      if (later->tenant != tenant || engine_.StateOf(*later->job) != JobState::kQueued) continue;
      const ModelBuffer& y = *later->model.y;
      const bool writes_named = later->model.writes() && y.alive && y.lease == 0;
      named_writes_ahead |= writes_named;
      if (later->job->owner_id != lease->id()) continue;
      later->may_be_cancelled |= !writes_named;
      later->must_be_cancelled |= !named_writes_ahead || !later->model.writes();
      if (writes_named) ++events_["jobs that outlived their lease"];
    }
    if (Below(2) == 0) {
      EXPECT_OK(user.tenant->CloseLease(lease->id()));
    } else {
      Lapse(*lease);
    }
    for (const auto& buffer : user.buffers) buffer->alive &= buffer->lease != lease->id();
    // A job that was on its way in as the lease ended.
    const auto late = engine_.Submit(lease->owner(), {.source = WholeGraph()});
    EXPECT_TRUE(absl::IsResourceExhausted(late.status()) ||
                Is(late.status(), Error::kInvalidHandle));
    EXPECT_TRUE(Is(user.tenant->FindLease(lease->id()).status(), Error::kInvalidHandle));
    lease = Must(user.tenant->CreateLease());
  }

  void Lapse(const Lease& silent) {
    for (int step = 0; step < 2; ++step) {
      for (User& user : users_) {
        for (const auto& lease : user.leases) {
          if (lease.get() != &silent || step == 0) {
            EXPECT_OK(user.tenant->FindLease(lease->id()).status());
          }
        }
      }
      tenants_.Age(kLeaseTimeout);
      now_ += kLeaseTimeout;
    }
    ++events_["lapsed leases"];
  }

  void Retire() {
    for (; !accepted_.empty() && accepted_.front().job->done.HasBeenNotified();
         accepted_.pop_front()) {
      const auto& [model, tenant, job, may_be_cancelled, must_be_cancelled] = accepted_.front();
      const absl::Status& status = job->outcome.status;
      --model.x->jobs;
      --model.y->jobs;
      EXPECT_TRUE(absl::IsCancelled(status) ? may_be_cancelled : !must_be_cancelled) << status;
      if (status.ok()) {
        ++succeeded_;
        EXPECT_TRUE(PeaksOf(*job) == model.Apply()) << "job " << job->ticket;
      } else if (!absl::IsCancelled(status) && ErrorOf(status) != Error::kMemoryError) {
        EXPECT_TRUE(broken_ && Is(status, Error::kInternalError)) << status;
      }
      ++events_["jobs " + absl::StatusCodeToString(status.code())];
    }
  }

  std::vector<double> PeaksOf(const AcceptedJob& job) {
    if (job.overflow.empty()) return Must(job.outcome.Reals("peaks"));
    std::vector<double> peaks(job.overflow[0]->shape.length);
    EXPECT_OK(
        device_.Read(job.overflow[0]->memory.get(), std::as_writable_bytes(std::span(peaks))));
    ++events_["large outputs"];
    return peaks;
  }

  void Break() {
    broken_ = device_.running() > 0;
    device_.Break();
    events_["device faults"] += broken_ ? 1 : 0;
  }

  void End() {
    while (device_.running() > 0) device_.Finish(Below(device_.running()));
    Retire();
    EXPECT_THAT(accepted_, ::testing::SizeIs(0));
    EXPECT_EQ(answers_, jobs_);
    EXPECT_EQ(device_.computed(), succeeded_);
    events_["jobs"] += jobs_;
    events_["shared launches"] += device_.shared_launches();
    events_["launches in order"] += device_.launches_in_order();
    for (User& user : users_) {
      for (const auto& buffer : user.buffers) {
        if (!buffer->alive) continue;
        if (!broken_) {
          EXPECT_EQ(Download(user, buffer->id), buffer->elements);
        }
        if (buffer->lease == 0) {
          EXPECT_OK(user.tenant->names().Remove(buffer->name));
        }
      }
      for (const auto& lease : user.leases) EXPECT_OK(user.tenant->CloseLease(lease->id()));
    }
    EXPECT_EQ(engine_.Info().memory_used, 0);

    for (int step = 0; step < 2; ++step) tenants_.Age(2 * tenants_.retry_window());
    for (User& user : users_) {
      user.tenant->account().plans().Clear();
      const Quotas& left = user.tenant->account().quotas();
      EXPECT_EQ(user.tenant->quotas().leases.used(), 0);
      for (const Quota* quota : {&left.device_memory, &left.host_memory, &left.buffers,
                                 &left.prepared_graphs, &left.queued_jobs, &left.request_ids}) {
        EXPECT_EQ(quota->used(), 0) << "of " << quota->limit();
      }
    }
  }

  std::mt19937_64 random_;
  Events& events_;
  SimulatedDevice device_;
  // Some daemons have so little memory that buffers and scratch compete for it.
  const int64_t memory_ = Below(3) == 0 ? 6 << 10 : 4 << 20;
  Engine engine_{device_, {.memory_limit = memory_, .observer = this}};
  server::Tenants tenants_{engine_, Options()};
  std::array<User, kTenants> users_;
  std::deque<Accepted> accepted_;
  std::vector<Ticket> undispatched_;
  absl::Duration now_;
  size_t pace_ = 0;
  Ticket last_ticket_ = 0;
  int64_t jobs_ = 0;
  int64_t answers_ = 0;
  int64_t succeeded_ = 0;
  bool broken_ = false;
};

TEST(Simulation, EachJobIsAnsweredOnceTheDataMatchesAndNothingIsLeft) {
  const int64_t jobs = Setting("BLASD_SIMULATION_JOBS", kDefaultJobs);
  Events events;
  for (int64_t seed = Setting("BLASD_SIMULATION_SEED", 1); events["jobs"] < jobs; ++seed) {
    Life(seed, events).Live();
    ASSERT_FALSE(HasFailure()) << "to replay it, set BLASD_SIMULATION_SEED=" << seed;
  }
  std::cout << absl::StrJoin(events, "\n", absl::PairFormatter(": ")) << '\n';
  for (const char* event :
       {"jobs OK", "jobs CANCELLED", "jobs INTERNAL", "jobs RESOURCE_EXHAUSTED",
        "jobs that outlived their lease", "broken uploads", "failed allocations", "lapsed leases",
        "large outputs", "refused as full", "repeats answered", "repeats of a dropped result",
        "shared launches", "launches in order"}) {
    EXPECT_GT(events[event], 0) << "the simulation never came to this: " << event;
  }
}

}  // namespace
}  // namespace blasd::engine
