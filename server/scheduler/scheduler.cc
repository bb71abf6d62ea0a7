#include "server/scheduler/scheduler.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "blasd/error.h"
#include "server/scheduler/spin.h"

namespace blasd::server {
namespace {

bool IsFault(const absl::Status& status) { return ErrorOf(status) == Error::kInternalError; }

}  // namespace

struct Scheduler::Steps {
  struct Start {
    Ticket ticket;
    int stream;
    Run run;
  };
  struct End {
    Backend::DoneCallback done;
    absl::StatusOr<RunResult> result;
  };

  Ticket attended = 0;
  absl::Status new_fault;
  absl::InlinedVector<Start, 1> starts;
  absl::InlinedVector<End, 1> ends;
};

Scheduler::Scheduler(Backend& backend, Pool& pool,
                     std::function<void(const absl::Status&)> on_fault)
    : backend_(backend),
      pool_(pool),
      on_fault_(std::move(on_fault)),
      lanes_{Lane(kMaxLargeRuns), Lane(backend.info().streams)} {
  // Used as a stack: each stream has its own HIP graphs, and the one freed last has the warm ones.
  for (int stream = backend.info().streams - 1; stream >= 0; --stream) {
    free_streams_.push_back(stream);
  }
}

Scheduler::~Scheduler() { Stop(); }

absl::StatusOr<Ticket> Scheduler::Enqueue(Work work) {
  const BriefLock lock(&mutex_);
  BLASD_RETURN_IF_ERROR(refusal_);
  if (draining_) return Stopping();
  ++queued_;
  ++unanswered_;
  return Add(std::move(work));
}

void Scheduler::Dispatch(Ticket attended) {
  Update([attended](Steps& steps) { steps.attended = attended; });
}

absl::Status Scheduler::WithAccess(Claim claim, Abandoned abandoned,
                                   absl::FunctionRef<absl::Status()> transfer) {
  mutex_.Lock();
  const Ticket ticket = Add({.claims = {&claim, 1}});
  const Entry& entry = entries_.at(ticket);
  const auto decided = [&] {
    mutex_.AssertReaderHeld();
    return entry.claims_left == 0 || !refusal_.ok();
  };
  absl::Status status;
  while (status.ok() && !mutex_.AwaitWithTimeout(absl::Condition(&decided), kAbandonedPollPeriod)) {
    mutex_.Unlock();
    if (abandoned()) status = absl::CancelledError("the transfer was cancelled");
    mutex_.Lock();
  }
  status.Update(refusal_);
  mutex_.Unlock();

  if (status.ok()) status = transfer();
  Update([&](Steps& /*steps*/) {
    mutex_.AssertHeld();
    Remove(ticket);
  });
  return status;
}

Scheduler::Stage Scheduler::StageOf(Ticket ticket) const {
  const absl::MutexLock lock(&mutex_);
  return StageOfLocked(ticket);
}

Scheduler::Load Scheduler::load() const {
  const absl::MutexLock lock(&mutex_);
  return {.queued = queued_, .running = backend_.info().streams - std::ssize(free_streams_)};
}

Scheduler::Stage Scheduler::Cancel(Ticket ticket) {
  Stage stage = Stage::kEnded;
  Update([&](Steps& steps) {
    mutex_.AssertHeld();
    stage = StageOfLocked(ticket);
    if (stage != Stage::kQueued) return;
    steps.ends.push_back({Remove(ticket), absl::CancelledError("the job was cancelled unstarted")});
  });
  return stage;
}

void Scheduler::CancelAll(const Share& share, uint64_t owner) {
  Update([&](Steps& steps) {
    mutex_.AssertHeld();
    // A write to a lasting buffer would be wrong without the earlier writes to what it reads.
    absl::flat_hash_set<const AccessQueue*> needed;
    const auto matters = [&](const Claim& claim) {
      return claim.writes && (claim.queue->lasting() || needed.contains(claim.queue));
    };
    for (const Ticket ticket : QueuedJobs()) {
      const Work& work = entries_.at(ticket).work;
      if (work.share != &share) continue;
      if (std::ranges::any_of(work.claims, matters)) {
        for (const Claim& claim : work.claims) needed.insert(claim.queue);
      } else if (work.owner == owner) {
        steps.ends.push_back(
            {Remove(ticket), absl::CancelledError("the job's lease ended before it started")});
      }
    }
  });
}

absl::Status Scheduler::Observe(absl::Status status) {
  if (IsFault(status)) {
    Update([&](Steps& steps) {
      mutex_.AssertHeld();
      NoteFault(status, steps);
    });
  }
  return status;
}

bool Scheduler::Drain(absl::Time deadline) {
  bool idle = false;
  Update([&](Steps& steps) {
    mutex_.AssertHeld();
    draining_ = true;
    mutex_.AwaitWithDeadline(absl::Condition(this, &Scheduler::IsIdle), deadline);
    EndQueued(Stopping(), steps);
    idle = std::ssize(free_streams_) == backend_.info().streams;
  });
  return idle;
}

void Scheduler::Stop() {
  Update([&](Steps& steps) {
    mutex_.AssertHeld();
    refusal_.Update(Stopping());
    EndQueued(refusal_, steps);
  });
  const absl::MutexLock lock(&mutex_, absl::Condition(this, &Scheduler::IsIdle));
}

// All claims join their lines in one step, so lines agree on the order and nothing can deadlock.
Ticket Scheduler::Add(Work work) {
  const Ticket ticket = ++last_ticket_;
  Entry& entry = entries_[ticket];
  entry.work = std::move(work);
  for (const Claim& claim : entry.work.claims) {
    if (!claim.queue->Join(ticket, claim.writes)) ++entry.claims_left;
  }
  OfferIfReady(ticket, entry);
  return ticket;
}

void Scheduler::OfferIfReady(Ticket ticket, const Entry& entry) {
  if (entry.claims_left > 0 || entry.is_transfer()) return;
  lanes_[entry.lane()].Offer(entry.line(), ticket);
}

Backend::DoneCallback Scheduler::Remove(Ticket ticket) {
  auto removed = entries_.extract(ticket);
  Entry& entry = removed.mapped();
  if (entry.running()) {
    lanes_[entry.lane()].End(entry.line());
    free_streams_.push_back(entry.stream);
  } else if (!entry.is_transfer()) {
    lanes_[entry.lane()].Withdraw(entry.line(), ticket);
    --queued_;
  }
  if (entry.scratch != nullptr) {
    if (--scratch_holders_ == 0) scratch_is_short_ = false;
    --entry.work.share->scratch_holders_;
  }

  const auto grant = [this](Ticket next) {
    mutex_.AssertHeld();
    Entry& granted = entries_.at(next);
    --granted.claims_left;
    OfferIfReady(next, granted);
  };
  for (const Claim& claim : entry.work.claims) claim.queue->Leave(ticket, grant);
  return std::move(entry.work.done);
}

std::vector<Ticket> Scheduler::QueuedJobs() const {
  std::vector<Ticket> tickets;
  for (const auto& [ticket, entry] : entries_) {
    if (entry.is_queued_job()) tickets.push_back(ticket);
  }
  std::ranges::sort(tickets, std::greater());
  return tickets;
}

void Scheduler::EndQueued(const absl::Status& status, Steps& steps) {
  for (const Ticket ticket : QueuedJobs()) steps.ends.push_back({Remove(ticket), status});
}

void Scheduler::NoteFault(const absl::Status& status, Steps& steps) {
  if (faulted_ || !IsFault(status)) return;
  faulted_ = true;
  refusal_ = status;
  steps.new_fault = status;
  EndQueued(status, steps);
}

// False while the run has to wait for scratch that other runs will give back.
bool Scheduler::MayTakeScratch(Ticket ticket) const {
  const Work& work = entries_.at(ticket).work;
  if (work.scratch_bytes == 0) return true;
  if (scratch_is_short_) return false;
  return work.share->scratch_holders_ == 0 || Pool::Fits(work.scratch_bytes, work.share->memory_);
}

void Scheduler::TryToStart(Ticket ticket, Steps& steps) {
  Entry& entry = entries_.at(ticket);
  Work& work = entry.work;
  absl::StatusOr<Block> scratch = pool_.Allocate(work.scratch_bytes, work.share->memory_);
  if (!scratch.ok()) {
    const bool within_quota = Pool::Fits(work.scratch_bytes, work.share->memory_);
    if (within_quota && scratch_holders_ > 0 && !IsFault(scratch.status())) {
      scratch_is_short_ = true;
    } else {
      steps.ends.push_back({Remove(ticket), scratch.status()});
      NoteFault(scratch.status(), steps);
    }
    return;
  }
  entry.scratch = *std::move(scratch);
  if (entry.scratch != nullptr) {
    ++scratch_holders_;
    ++work.share->scratch_holders_;
  }
  --queued_;
  small_goes_first_ = !work.small;
  lanes_[entry.lane()].Start(entry.line(), ticket);
  entry.stream = free_streams_.back();
  free_streams_.pop_back();
  work.run.scratch = entry.scratch.get();
  steps.starts.push_back({ticket, entry.stream, std::move(work.run)});
}

void Scheduler::StartWhatIsDue(Steps& steps) {
  const auto eligible = [this](Ticket ticket) {
    mutex_.AssertHeld();
    return MayTakeScratch(ticket);
  };
  while (!free_streams_.empty()) {
    // Neither lane may keep the streams, or the scratch, from the other.
    const size_t first = small_goes_first_ ? 1 : 0;
    Ticket ticket = lanes_[first].Next(eligible);
    if (ticket == 0) ticket = lanes_[1 - first].Next(eligible);
    if (ticket == 0) return;
    TryToStart(ticket, steps);
  }
}

Scheduler::Stage Scheduler::StageOfLocked(Ticket ticket) const {
  const auto entry = entries_.find(ticket);
  if (entry == entries_.end()) return Stage::kEnded;
  return entry->second.running() ? Stage::kRunning : Stage::kQueued;
}

void Scheduler::Update(absl::FunctionRef<void(Steps&)> change) {
  Steps steps;
  {
    const BriefLock lock(&mutex_);
    change(steps);
    StartWhatIsDue(steps);
  }
  if (!steps.new_fault.ok()) on_fault_(steps.new_fault);
  for (Steps::Start& start : steps.starts) {
    // With others to start, this thread has more to do than wait.
    start.run.attended = start.ticket == steps.attended && steps.starts.size() == 1;
    backend_.Start(start.stream, std::move(start.run), [this, ticket = start.ticket](auto result) {
      Complete(ticket, std::move(result));
    });
  }
  if (steps.ends.empty()) return;
  for (Steps::End& end : steps.ends) std::exchange(end.done, nullptr)(std::move(end.result));

  // Last, because Stop's caller may destroy everything as soon as the count reaches zero.
  const BriefLock lock(&mutex_);
  unanswered_ -= std::ssize(steps.ends);
}

void Scheduler::Complete(Ticket ticket, absl::StatusOr<RunResult> result) {
  Update([&](Steps& steps) {
    mutex_.AssertHeld();
    NoteFault(result.status(), steps);
    if (faulted_) result = refusal_;
    steps.ends.push_back({Remove(ticket), std::move(result)});
  });
}

}  // namespace blasd::server
