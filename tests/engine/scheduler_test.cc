#include "engine/scheduler/scheduler.h"

#include <array>
#include <future>
#include <map>
#include <random>
#include <vector>

#include "absl/synchronization/notification.h"
#include "gmock/gmock.h"
#include "kernels/run_table.h"
#include "tests/engine/fake_backend.h"
#include "tests/engine/status_matchers.h"

namespace blasd::engine {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Key;
using Stage = Scheduler::Stage;

constexpr int kStreams = 3;
constexpr int64_t kPoolBytes = 1 << 20;

bool Never() { return false; }

const kernels::Program kSmall = {.small = true};
const kernels::Program kLarge = {};
// In slices of one unit.
const kernels::Program kLong = [] {
  struct {
    kernels::LaunchParams params = {.pieces_offset = sizeof(params), .units = 1000, .pieces = 1};
    kernels::TiledPiece piece = {.n = 1000, .count = 256'000};
  } const image;
  const std::span bytes = std::as_bytes(std::span(&image, 1));
  return kernels::Program{.launches = {{}}, .image = {bytes.begin(), bytes.end()}};
}();
const kernels::Program kByThrees = {
    .launches = {{.blocks = 1}}, .small = true, .runs_per_launch = 3};
const kernels::Program kByTwos = {.launches = {{.blocks = 1}}, .small = true, .runs_per_launch = 2};
const kernels::Program kOtherKernels = {
    .launches = {{.blocks = 2}}, .small = true, .runs_per_launch = 3};

class SchedulerTest : public ::testing::Test {
 protected:
  void TearDown() override {
    while (!backend_.running().empty()) backend_.End(backend_.running().front());
    EXPECT_EQ(pool_.used(), 0);
  }

  Claim Reads(int buffer) { return {.queue = &buffers_.at(buffer)}; }
  Claim Writes(int buffer) { return {.queue = &buffers_.at(buffer), .writes = true}; }

  struct Traits {
    int64_t scratch = 0;
    uint64_t owner = 0;
    int account = 0;
    const kernels::Program* program = &kSmall;
    bool last = true;  // Of those that are dispatched together.
  };

  absl::StatusOr<Ticket> TrySubmit(int number, std::vector<Claim> claims, const Traits& traits) {
    absl::StatusOr<Ticket> ticket = scheduler_.Enqueue(
        {.account = &accounts_.at(traits.account),
         .owner = traits.owner,
         .claims = claims_[number] = std::move(claims),
         .run = FakeBackend::Numbered(number, *traits.program),
         .scratch_bytes = traits.scratch,
         .slices = traits.program == &kLong ? std::make_unique<Slices>(kLong, 1) : nullptr,
         .done = [this, number](const absl::StatusOr<RunResult>& result) {
           EXPECT_TRUE(ended_.emplace(number, result.status()).second) << "twice: " << number;
           EXPECT_TRUE(!result.ok() || result->reply == std::to_string(number));
         }});
    if (ticket.ok()) undispatched_.push_back(*ticket);
    if (traits.last) scheduler_.Dispatch(std::exchange(undispatched_, {}));
    return ticket;
  }

  Ticket Submit(int number, std::vector<Claim> claims, const Traits& traits) {
    return Must(TrySubmit(number, std::move(claims), traits));
  }
  Ticket Submit(int number, std::vector<Claim> claims) {
    return Submit(number, std::move(claims), {});
  }

  Quota whole_{Quota::Kind::kMemory, "bytes", 2 * kPoolBytes};
  Quota quarter_{Quota::Kind::kMemory, "bytes", kPoolBytes / 4};
  std::array<AccountQueue, 2> accounts_{AccountQueue(whole_), AccountQueue(quarter_)};
  std::map<int, std::vector<Claim>> claims_;
  std::array<AccessQueue, 5> buffers_;
  std::vector<Ticket> undispatched_;
  std::map<int, absl::Status> ended_;
  int faults_ = 0;
  FakeBackend backend_{kStreams};
  Pool pool_{backend_, kPoolBytes};
  Scheduler scheduler_{backend_, pool_, [this](const absl::Status&) { ++faults_; }};
};

TEST_F(SchedulerTest, ReadersGoTogetherAndNeverPassAWriter) {
  Submit(1, {Reads(0)});
  Submit(2, {Reads(0)});
  Submit(3, {Writes(0)});
  Submit(4, {Reads(0)});
  EXPECT_THAT(backend_.running(), ElementsAre(1, 2));
  backend_.End(2);
  EXPECT_THAT(backend_.running(), ElementsAre(1));
  backend_.End(1);
  EXPECT_THAT(backend_.running(), ElementsAre(3));
  backend_.End(3);
  EXPECT_THAT(backend_.running(), ElementsAre(4));
}

TEST_F(SchedulerTest, HeldWritersWaitUntilTheyAreAllowedOrRefused) {
  int writers = 0;
  const auto hold = [&](uint64_t version) {
    return scheduler_.HoldWrites(buffers_[0], version, [&] { ++writers; });
  };
  ASSERT_TRUE(hold(0));
  Submit(1, {Reads(0)});
  backend_.End(1);
  Submit(2, {Writes(0)});
  Submit(3, {Reads(0)});
  Submit(4, {Writes(1)});
  EXPECT_THAT(backend_.running(), ElementsAre(4));
  EXPECT_FALSE(hold(0));

  scheduler_.RefuseWrites(buffers_[0], absl::AbortedError("no"));
  EXPECT_TRUE(absl::IsAborted(ended_.at(2)));
  Submit(5, {Writes(0)});
  backend_.End(3);
  EXPECT_THAT(backend_.running(), ElementsAre(4));

  scheduler_.AllowWrites(buffers_[0]);
  backend_.End(5);
  EXPECT_EQ(writers, 2);
  EXPECT_FALSE(hold(0));
  EXPECT_TRUE(hold(1));
}

TEST_F(SchedulerTest, UnrelatedJobsPassABlockedOneAndTakeStreamsOldestFirst) {
  Submit(1, {Writes(0)});
  Submit(2, {Writes(0)});
  for (const int number : {3, 4, 5}) Submit(number, {Reads(1)});
  EXPECT_THAT(backend_.running(), ElementsAre(1, 3, 4));
  backend_.End(1);
  EXPECT_THAT(backend_.running(), ElementsAre(2, 3, 4));
}

TEST_F(SchedulerTest, OnlyAQueuedJobCanBeCancelled) {
  const Ticket running = Submit(1, {Reads(0)});
  const Ticket queued = Submit(2, {Writes(0), Writes(1)});
  Submit(3, {Reads(0), Reads(1)});
  EXPECT_EQ(scheduler_.StageOf(queued), Stage::kQueued);
  EXPECT_EQ(scheduler_.Cancel(running), Stage::kRunning);
  EXPECT_EQ(scheduler_.Cancel(queued), Stage::kQueued);
  EXPECT_EQ(scheduler_.Cancel(queued), Stage::kEnded);
  EXPECT_TRUE(absl::IsCancelled(ended_[2]));
  EXPECT_THAT(backend_.running(), ElementsAre(1, 3));
}

TEST_F(SchedulerTest, CancellingAnOwnersJobsStartsNoneOfThem) {
  Submit(1, {Reads(0)}, {.owner = 7});
  Submit(2, {Writes(0)}, {.owner = 7});
  Submit(3, {Reads(0)}, {.owner = 7});
  Submit(4, {Reads(0)}, {.owner = 8});
  scheduler_.CancelAll(accounts_[0], 7);
  EXPECT_THAT(backend_.running(), ElementsAre(1, 4));
  EXPECT_TRUE(absl::IsCancelled(ended_[3]));
}

TEST_F(SchedulerTest, JobsTakeTurnsWithScratchThatFitsOnlyOnce) {
  for (int number = 0; number < 100; ++number) Submit(number, {}, {.scratch = kPoolBytes / 4 * 3});
  for (int number = 0; number < 100; ++number) {
    ASSERT_THAT(backend_.running(), ElementsAre(number));
    backend_.End(number);
    EXPECT_OK(ended_.at(number));
  }
}

TEST_F(SchedulerTest, ScratchThatNeverFitsFailsOnlyItsJob) {
  Submit(1, {});
  Submit(2, {Writes(0)}, {.scratch = kPoolBytes + 1});
  Submit(3, {Writes(0)});
  backend_.End(1);
  EXPECT_TRUE(Is(ended_[2], Error::kMemoryError));
  EXPECT_THAT(backend_.running(), ElementsAre(3));
}

TEST_F(SchedulerTest, CancellingSparesWritesToABufferThatStaysAndToWhatTheyRead) {
  buffers_[4].set_outlives_owner(true);
  Submit(1, {Writes(0), Writes(1), Writes(2), Writes(3), Writes(4)});
  Submit(2, {Writes(0)}, {.owner = 7});
  Submit(3, {Writes(2)}, {.owner = 7});
  Submit(4, {Reads(0), Writes(1)}, {.owner = 7});
  Submit(5, {Reads(1), Writes(4)}, {.owner = 7});
  Submit(6, {Writes(1)}, {.owner = 7});
  Submit(7, {Reads(4)}, {.owner = 7});
  scheduler_.CancelAll(accounts_[0], 7);
  EXPECT_THAT(ended_, ElementsAre(Key(3), Key(6), Key(7)));
}

TEST_F(SchedulerTest, AnAccountThatFloodsItsQueueGetsNoMoreTurnsThanAnother) {
  for (int number = 0; number < 100; ++number) Submit(number, {});
  for (const int number : {200, 201, 202}) Submit(number, {}, {.account = 1});
  backend_.End(0);
  EXPECT_THAT(backend_.running(), ElementsAre(1, 2, 200));
  backend_.End(200);
  EXPECT_THAT(backend_.running(), ElementsAre(1, 2, 201));
  backend_.End(1);
  EXPECT_THAT(backend_.running(), ElementsAre(2, 3, 201));
  backend_.End(2);
  EXPECT_THAT(backend_.running(), ElementsAre(3, 201, 202));
}

TEST_F(SchedulerTest, LargeRunsLeaveAStreamForSmallOnesAndAreNotStarvedByThem) {
  for (const int number : {1, 2, 3}) Submit(number, {}, {.program = &kLarge});
  for (const int number : {4, 5, 6}) Submit(number, {});
  EXPECT_THAT(backend_.running(), ElementsAre(1, 2, 4));
  backend_.End(1);
  EXPECT_THAT(backend_.running(), ElementsAre(2, 3, 4));
}

TEST_F(SchedulerTest, ALongRunGivesUpItsStreamBetweenSlicesAndKeepsItsBuffers) {
  for (const int number : {1, 2, 3}) Submit(number, {Reads(0)}, {.program = &kLong});
  Submit(4, {Writes(0)});
  for (const int number : {5, 6}) Submit(number, {}, {.account = 1, .program = &kLarge});
  backend_.End(1);
  EXPECT_THAT(backend_.running(), ElementsAre(2, 5));
  EXPECT_EQ(scheduler_.load().running, 3);
  backend_.End(5);
  EXPECT_THAT(backend_.running(), ElementsAre(2, 6));
  backend_.End(6);
  EXPECT_THAT(backend_.running(), ElementsAre(1, 2));
}

TEST_F(SchedulerTest, AJobThatWaitsForALongRunsScratchHoldsNoOtherAccountUp) {
  Submit(1, {}, {.scratch = kPoolBytes / 2, .program = &kLong});
  Submit(2, {}, {.scratch = kPoolBytes / 4 * 3, .program = &kLong});
  Submit(3, {}, {.scratch = 1000, .account = 1});
  EXPECT_THAT(backend_.running(), ElementsAre(1, 3));
  backend_.End(3);
  while (!ended_.contains(1)) backend_.End(1);
  EXPECT_THAT(backend_.running(), ElementsAre(2));
}

TEST_F(SchedulerTest, ALongRunThatWritesIsCutShortOnlyByAFault) {
  Submit(1, {Reads(0)}, {.program = &kLong});
  Submit(2, {Writes(1)}, {.program = &kLong});
  EXPECT_FALSE(scheduler_.Drain(absl::InfinitePast()));
  for (const int number : {1, 2}) backend_.End(number);
  EXPECT_EQ(ended_.at(1), Stopping());
  EXPECT_THAT(backend_.running(), ElementsAre(2));
  scheduler_.Observe(DeviceFault("lost")).IgnoreError();
  backend_.End(2);
  EXPECT_TRUE(IsDeviceFault(ended_.at(2)));
}

TEST_F(SchedulerTest, NeighboursWithTheSameKernelsShareALaunchUpToWhatEachAllows) {
  int number = 0;
  for (const auto* program :
       {&kByThrees, &kByThrees, &kByThrees, &kByThrees, &kByThrees, &kByTwos, &kOtherKernels}) {
    Submit(++number, {}, {.program = program, .last = false});
  }
  EXPECT_THAT(backend_.running(), IsEmpty());
  Submit(8, {}, {.program = &kByThrees});
  ASSERT_THAT(backend_.running(), ElementsAre(1, 4, 6));
  EXPECT_THAT(backend_.group(1), ElementsAre(1, 2, 3));
  EXPECT_THAT(backend_.group(4), ElementsAre(4, 5));
  EXPECT_THAT(backend_.group(6), ElementsAre(6));
  EXPECT_EQ(scheduler_.load().running, 6);
  backend_.End(1);
  EXPECT_THAT(ended_, ElementsAre(Key(1), Key(2), Key(3)));
  EXPECT_THAT(backend_.group(7), ElementsAre(7));
}

TEST_F(SchedulerTest, JobsThatWaitOnlyForEachOtherShareALaunchInOrder) {
  const Traits sharing = {.program = &kByThrees, .last = false};
  Submit(1, {Writes(0), Writes(1)}, sharing);
  Submit(2, {Reads(0), Writes(2)}, sharing);
  Submit(3, {Writes(0), Reads(1)}, sharing);
  Submit(4, {Writes(0)}, sharing);
  Submit(5, {Writes(0), Reads(2)}, {.program = &kByThrees});
  ASSERT_THAT(backend_.running(), ElementsAre(1));
  EXPECT_THAT(backend_.group(1), ElementsAre(1, 2, 3));
  EXPECT_TRUE(backend_.is_in_order(1));
  backend_.End(1);
  EXPECT_THAT(ended_, ElementsAre(Key(1), Key(2), Key(3)));
  ASSERT_THAT(backend_.running(), ElementsAre(4));
  EXPECT_THAT(backend_.group(4), ElementsAre(4, 5));
  backend_.End(4);
  EXPECT_EQ(buffers_[0].version(), 4);
  EXPECT_EQ(scheduler_.load().running, 0);
}

TEST_F(SchedulerTest, NoJobGoesInOrderPastOtherWorkOrAHeldWrite) {
  const Traits sharing = {.program = &kByThrees, .last = false};
  ASSERT_TRUE(scheduler_.HoldWrites(buffers_[3], 0, [] {}));
  Submit(1, {Writes(0)}, sharing);
  Submit(2, {Reads(0)}, {.program = &kOtherKernels, .last = false});
  Submit(3, {Writes(0)}, sharing);
  Submit(4, {Writes(0), Writes(3)}, {.program = &kByThrees});
  for (const int number : {1, 2, 3}) {
    ASSERT_THAT(backend_.running(), ElementsAre(number));
    EXPECT_THAT(backend_.group(number), ElementsAre(number));
    backend_.End(number);
  }
  EXPECT_THAT(backend_.running(), IsEmpty());
  scheduler_.AllowWrites(buffers_[3]);
  EXPECT_THAT(backend_.running(), ElementsAre(4));
}

TEST_F(SchedulerTest, NoLaunchIsSharedAcrossAccountsWritesOrALackOfScratch) {
  const Traits sharing = {.scratch = kPoolBytes / 5 * 2, .program = &kByThrees, .last = false};
  // A launch does not wait for the pool to grow.
  (void)std::array{pool_.Allocate(sharing.scratch, whole_),
                   pool_.Allocate(sharing.scratch, whole_)};
  Submit(1, {Reads(0)}, sharing);
  Submit(2, {Writes(0)}, sharing);
  Submit(3, {}, {.account = 1, .program = &kByThrees, .last = false});
  Submit(4, {}, sharing);
  Submit(5, {}, {.scratch = sharing.scratch, .program = &kByThrees});
  ASSERT_THAT(backend_.running(), ElementsAre(1, 3));
  EXPECT_THAT(backend_.group(1), ElementsAre(1, 4));
  backend_.End(1);
  EXPECT_THAT(backend_.group(2), ElementsAre(2, 5));
  backend_.End(2, Fail(Error::kInternalError, "lost"));
  for (const int number : {2, 5}) EXPECT_TRUE(Is(ended_[number], Error::kInternalError));
}

TEST_F(SchedulerTest, AnAccountThatWaitsForItsOwnQuotaHoldsNoOtherUp) {
  for (const int number : {1, 2}) Submit(number, {}, {.scratch = kPoolBytes / 5, .account = 1});
  Submit(3, {}, {.scratch = kPoolBytes / 5});
  EXPECT_THAT(backend_.running(), ElementsAre(1, 3));
  backend_.End(1);
  EXPECT_THAT(backend_.running(), ElementsAre(2, 3));
  Submit(4, {}, {.scratch = kPoolBytes / 3, .account = 1});
  backend_.End(2);
  EXPECT_TRUE(Is(ended_[4], Error::kMemoryError, "the account has"));
}

TEST_F(SchedulerTest, DrainingRefusesNewJobsAndEndsTheQueuedAtItsDeadline) {
  Submit(1, {Writes(0)});
  Submit(2, {Writes(0)});
  EXPECT_FALSE(scheduler_.Drain(absl::InfinitePast()));
  EXPECT_EQ(ended_[2], Stopping());
  EXPECT_EQ(TrySubmit(3, {}, {}).status(), Stopping());
  backend_.End(1);
  EXPECT_OK(ended_[1]);
  EXPECT_TRUE(scheduler_.Drain(absl::InfiniteFuture()));
  EXPECT_OK(scheduler_.AwaitTurn({Reads(0)}, Never).status());
}

TEST_F(SchedulerTest, AFaultFailsRunningQueuedAndLaterWork) {
  Submit(1, {Writes(0)});
  Submit(2, {Writes(1)});
  Submit(3, {Writes(0)});
  backend_.End(1, DeviceFault("the card fell off the bus"));
  backend_.End(2);
  for (const int number : {1, 2, 3}) EXPECT_TRUE(Is(ended_[number], Error::kInternalError, "bus"));
  EXPECT_TRUE(Is(TrySubmit(4, {}, {}).status(), Error::kInternalError));
  EXPECT_TRUE(Is(scheduler_.AwaitTurn({Reads(0)}, Never).status(), Error::kInternalError));
  EXPECT_EQ(faults_, 1);
}

TEST_F(SchedulerTest, AnotherInternalErrorFailsItsJobAlone) {
  Submit(1, {Writes(0)});
  Submit(2, {Writes(1)});
  Submit(3, {Writes(0)});
  backend_.End(1, Fail(Error::kInternalError, "a grid is too large"));
  Submit(4, {});
  for (const int number : {2, 3, 4}) {
    backend_.End(number);
    EXPECT_OK(ended_.at(number));
  }
  EXPECT_TRUE(Is(ended_[1], Error::kInternalError, "grid"));
  EXPECT_EQ(faults_, 0);
}

TEST_F(SchedulerTest, OnlyAFaultIsObservedAsOne) {
  EXPECT_TRUE(Is(scheduler_.Observe(Fail(Error::kMemoryError, "full")), Error::kMemoryError));
  EXPECT_FALSE(scheduler_.Observe(Fail(Error::kInternalError, "a bug")).ok());
  EXPECT_EQ(faults_, 0);
  EXPECT_FALSE(scheduler_.Observe(DeviceFault("lost")).ok());
  EXPECT_EQ(faults_, 1);
}

TEST_F(SchedulerTest, ATransferWaitsForEarlierWritersAndHoldsLaterOnes) {
  Submit(1, {Writes(0)});
  absl::Notification waiting;
  absl::Notification may_go;
  auto transfer = std::async(std::launch::async, [&] {
    const auto abandoned = [&] {
      if (!waiting.HasBeenNotified()) waiting.Notify();
      return false;
    };
    const absl::StatusOr<Scheduler::Turn> turn = scheduler_.AwaitTurn({Reads(0)}, abandoned);
    may_go.WaitForNotification();
    return turn.status();
  });
  waiting.WaitForNotification();
  Submit(2, {Writes(0)});
  backend_.End(1);
  EXPECT_THAT(backend_.running(), IsEmpty());
  may_go.Notify();
  EXPECT_OK(transfer.get());
  EXPECT_THAT(backend_.running(), ElementsAre(2));
}

TEST_F(SchedulerTest, AnAbandonedTransferLeavesTheQueue) {
  Submit(1, {Reads(0)});
  const absl::Status status = scheduler_.AwaitTurn({Writes(0)}, [] { return true; }).status();
  EXPECT_TRUE(absl::IsCancelled(status)) << status;
  Submit(2, {Reads(0)});
  EXPECT_THAT(backend_.running(), ElementsAre(1, 2));
}

// The model: a job may run once no earlier job that is left conflicts with it.
TEST_F(SchedulerTest, RandomWorkRunsExactlyWhenTheModelAllows) {
  struct Pending {
    Ticket ticket;
    std::vector<Claim> claims;
  };
  std::map<int, Pending> pending;
  const auto is_free = [&](int number) {
    for (auto earlier = pending.begin(); earlier->first < number; ++earlier) {
      for (const Claim& a : earlier->second.claims) {
        for (const Claim& b : pending.at(number).claims) {
          if (a.queue == b.queue && (a.writes || b.writes)) return false;
        }
      }
    }
    return true;
  };

  std::mt19937 random(2);
  for (int step = 0; step < 5000; ++step) {
    if (const auto choice = random() % 8; pending.empty() || (choice < 4 && pending.size() < 20)) {
      std::vector<Claim> claims;
      for (int buffer = 0; buffer < std::ssize(buffers_); ++buffer) {
        if (random() % 3 == 0) claims.push_back(random() % 3 == 0 ? Writes(buffer) : Reads(buffer));
      }
      pending[step] = {Submit(step, claims, {.scratch = 1000}), claims};
    } else if (choice == 4) {
      const auto victim = std::next(pending.begin(), static_cast<int>(random() % pending.size()));
      if (scheduler_.Cancel(victim->second.ticket) == Stage::kQueued) pending.erase(victim);
    } else {
      const int number = backend_.running().at(random() % backend_.running().size());
      backend_.End(number);
      pending.erase(number);
    }

    int free = 0;
    for (const auto& [number, job] : pending) free += is_free(number) ? 1 : 0;
    ASSERT_EQ(std::ssize(backend_.running()), std::min(free, kStreams)) << "step " << step;
    for (const int number : backend_.running()) ASSERT_TRUE(is_free(number)) << "step " << step;
  }
}

}  // namespace
}  // namespace blasd::engine
