#include "engine/scheduler/scheduler.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "blasd/error.h"
#include "engine/scheduler/brief_lock.h"

namespace blasd::engine {
namespace {

bool IsFault(const absl::Status& status) { return ErrorOf(status) == Error::kInternalError; }

bool HasRoomFor(const Convoy& convoy, const kernels::Program& program) {
  const kernels::Program& first = *convoy.runs.front().program;
  return std::ssize(convoy.runs) < std::min(first.runs_per_launch, program.runs_per_launch) &&
         first.launches == program.launches;
}

}  // namespace

struct Scheduler::Steps {
  struct Start {
    Ticket first;
    int stream;
    Convoy convoy;
  };
  struct End {
    Work::Done done;
    absl::StatusOr<RunResult> result;
  };

  std::span<const Ticket> attended;
  absl::Status new_fault;
  absl::InlinedVector<Start, 1> starts;
  absl::InlinedVector<End, 1> ends;
};

Scheduler::Scheduler(Backend& backend, Pool& pool,
                     std::function<void(const absl::Status&)> on_fault)
    : backend_(backend),
      pool_(pool),
      on_fault_(std::move(on_fault)),
      lanes_{Lane(kMaxLargeRuns), Lane(backend.info().streams)},
      on_stream_(backend.info().streams) {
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

void Scheduler::Dispatch(std::span<const Ticket> tickets, bool attended) {
  Update([&](Steps& steps) {
    mutex_.AssertHeld();
    if (attended) steps.attended = tickets;
    for (const Ticket ticket : tickets) {
      const auto entry = entries_.find(ticket);
      if (entry == entries_.end() || std::exchange(entry->second.dispatched, true)) continue;
      OfferIfReady(ticket, entry->second);
    }
  });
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
  Load load{.queued = queued_};
  for (const std::vector<Ticket>& tickets : on_stream_) load.running += std::ssize(tickets);
  return load;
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
  return ticket;
}

void Scheduler::OfferIfReady(Ticket ticket, const Entry& entry) {
  if (entry.claims_left > 0 || !entry.dispatched) return;
  lanes_[entry.lane()].Offer(entry.line(), ticket);
}

Work::Done Scheduler::Remove(Ticket ticket) {
  auto removed = entries_.extract(ticket);
  Entry& entry = removed.mapped();
  if (entry.is_queued_job()) {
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

// An error is the scratch's, and leaves the job in line.
absl::Status Scheduler::Board(Ticket ticket, int stream, Convoy& convoy) {
  Entry& entry = entries_.at(ticket);
  Work& work = entry.work;
  BLASD_ASSIGN_OR_RETURN(entry.scratch, pool_.Allocate(work.scratch_bytes, work.share->memory_));
  if (entry.scratch != nullptr) {
    ++scratch_holders_;
    ++work.share->scratch_holders_;
  }
  --queued_;
  entry.running = true;
  lanes_[entry.lane()].Withdraw(entry.line(), ticket);
  on_stream_[stream].push_back(ticket);
  work.run.scratch = entry.scratch.get();
  convoy.runs.push_back(std::move(work.run));
  return absl::OkStatus();
}

void Scheduler::TryToStart(Ticket ticket, Steps& steps) {
  const Entry& entry = entries_.at(ticket);
  Steps::Start start{.first = ticket, .stream = free_streams_.back()};
  if (const absl::Status no_scratch = Board(ticket, start.stream, start.convoy); !no_scratch.ok()) {
    const bool within_quota = Pool::Fits(entry.work.scratch_bytes, entry.work.share->memory_);
    if (within_quota && scratch_holders_ > 0 && !IsFault(no_scratch)) {
      scratch_is_short_ = true;
    } else {
      steps.ends.push_back({Remove(ticket), no_scratch});
      NoteFault(no_scratch, steps);
    }
    return;
  }
  while (const Ticket next = entry.line().head()) {
    if (!HasRoomFor(start.convoy, *entries_.at(next).work.run.program)) break;
    if (!MayTakeScratch(next) || !Board(next, start.stream, start.convoy).ok()) break;
  }
  small_goes_first_ = !entry.work.run.program->small;
  lanes_[entry.lane()].Start(entry.line());
  free_streams_.pop_back();
  steps.starts.push_back(std::move(start));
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
  return entry->second.running ? Stage::kRunning : Stage::kQueued;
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
    // Until the last, this thread has more to do than wait.
    start.convoy.attended =
        &start == &steps.starts.back() && std::ranges::count(steps.attended, start.first) > 0;
    backend_.Start(
        start.stream, std::move(start.convoy),
        [this, stream = start.stream](auto results) { Complete(stream, std::move(results)); });
  }
  if (steps.ends.empty()) return;
  for (Steps::End& end : steps.ends) std::exchange(end.done, nullptr)(std::move(end.result));

  // Last, because Stop's caller may destroy everything as soon as the count reaches zero.
  const BriefLock lock(&mutex_);
  unanswered_ -= std::ssize(steps.ends);
}

void Scheduler::Complete(int stream, absl::StatusOr<RunResults> results) {
  Update([&](Steps& steps) {
    mutex_.AssertHeld();
    NoteFault(results.status(), steps);
    if (faulted_) results = refusal_;
    std::vector<Ticket>& tickets = on_stream_[stream];
    const Entry& first = entries_.at(tickets.front());
    lanes_[first.lane()].End(first.line());
    free_streams_.push_back(stream);
    for (size_t i = 0; i < tickets.size(); ++i) {
      using Result = absl::StatusOr<RunResult>;
      steps.ends.push_back({Remove(tickets[i]), results.ok() ? Result(std::move((*results)[i]))
                                                             : Result(results.status())});
    }
    tickets.clear();
  });
}

}  // namespace blasd::engine
