#include "server/scheduler/scheduler.h"

#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "blasd/error.h"

namespace blasd::server {
namespace {

bool IsFault(const absl::Status& status) { return ErrorOf(status) == Error::kInternalError; }

bool Any(const Work& /*work*/) { return true; }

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

  absl::Status new_fault;
  absl::InlinedVector<Start, 1> starts;
  absl::InlinedVector<End, 1> ends;
};

Scheduler::Scheduler(Backend& backend, Pool& pool,
                     std::function<void(const absl::Status&)> on_fault)
    : backend_(backend), pool_(pool), on_fault_(std::move(on_fault)) {
  // Used as a stack: each stream has its own HIP graphs, and the one freed last has the warm ones.
  for (int stream = backend.info().streams - 1; stream >= 0; --stream) {
    free_streams_.push_back(stream);
  }
}

Scheduler::~Scheduler() { Stop(); }

absl::StatusOr<Ticket> Scheduler::Submit(Work work) {
  absl::StatusOr<Ticket> ticket;
  Update([&](Steps& /*steps*/) {
    mutex_.AssertHeld();
    if (!refusal_.ok()) {
      ticket = refusal_;
    } else if (unanswered_ >= kMaxQueuedJobs) {
      ticket = absl::ResourceExhaustedError(
          absl::StrCat("the queue is full, with ", kMaxQueuedJobs, " jobs"));
    } else {
      ++unanswered_;
      ticket = Enqueue(std::move(work));
    }
  });
  return ticket;
}

absl::Status Scheduler::WithAccess(Claim claim, Abandoned abandoned,
                                   absl::FunctionRef<absl::Status()> transfer) {
  mutex_.Lock();
  const Ticket ticket = Enqueue({.claims = {claim}});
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

void Scheduler::CancelAll(uint64_t owner) {
  Update([&](Steps& steps) {
    mutex_.AssertHeld();
    EndQueued([owner](const Work& work) { return work.owner == owner; },
              absl::CancelledError("the job's lease ended before it started"), steps);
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

void Scheduler::Stop() {
  Update([&](Steps& steps) {
    mutex_.AssertHeld();
    refusal_.Update(absl::UnavailableError("the daemon is stopping"));
    EndQueued(Any, refusal_, steps);
  });
  const auto idle = [this] {
    mutex_.AssertReaderHeld();
    return unanswered_ == 0;
  };
  const absl::MutexLock lock(&mutex_, absl::Condition(&idle));
}

// All claims join their lines in one step, so lines agree on the order and nothing can deadlock.
Ticket Scheduler::Enqueue(Work work) {
  const Ticket ticket = ++last_ticket_;
  Entry& entry = entries_[ticket];
  entry.work = std::move(work);
  for (const Claim& claim : entry.work.claims) {
    if (!claim.queue->Join(ticket, claim.writes)) ++entry.claims_left;
  }
  if (entry.claims_left == 0 && !entry.is_transfer()) ready_.insert(ticket);
  return ticket;
}

Backend::DoneCallback Scheduler::Remove(Ticket ticket) {
  auto removed = entries_.extract(ticket);
  ready_.erase(ticket);
  for (const Claim& claim : removed.mapped().work.claims) {
    claim.queue->Leave(ticket, [this](Ticket next) {
      mutex_.AssertHeld();
      Entry& entry = entries_.at(next);
      if (--entry.claims_left == 0 && !entry.is_transfer()) ready_.insert(next);
    });
  }
  return std::move(removed.mapped().work.done);
}

void Scheduler::EndQueued(absl::FunctionRef<bool(const Work&)> chosen, const absl::Status& status,
                          Steps& steps) {
  std::vector<Ticket> tickets;
  for (const auto& [ticket, entry] : entries_) {
    if (!entry.running && !entry.is_transfer() && chosen(entry.work)) tickets.push_back(ticket);
  }
  for (const Ticket ticket : tickets) steps.ends.push_back({Remove(ticket), status});
}

void Scheduler::NoteFault(const absl::Status& status, Steps& steps) {
  if (faulted_ || !IsFault(status)) return;
  faulted_ = true;
  refusal_ = status;
  steps.new_fault = status;
  EndQueued(Any, status, steps);
}

void Scheduler::Dispatch(Steps& steps) {
  while (!ready_.empty() && !free_streams_.empty()) {
    const Ticket ticket = *ready_.begin();
    Entry& entry = entries_.at(ticket);
    absl::StatusOr<Block> scratch = pool_.Allocate(entry.work.scratch_bytes);
    if (!scratch.ok()) {
      const bool others_run = std::ssize(free_streams_) < backend_.info().streams;
      if (others_run && !IsFault(scratch.status())) return;
      steps.ends.push_back({Remove(ticket), scratch.status()});
      NoteFault(scratch.status(), steps);
      continue;
    }
    ready_.erase(ticket);
    entry.running = true;
    entry.scratch = *std::move(scratch);
    entry.work.run.scratch = entry.scratch.get();
    steps.starts.push_back({ticket, free_streams_.back(), std::move(entry.work.run)});
    free_streams_.pop_back();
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
    const absl::MutexLock lock(&mutex_);
    change(steps);
    Dispatch(steps);
  }
  if (!steps.new_fault.ok()) on_fault_(steps.new_fault);
  for (Steps::Start& start : steps.starts) {
    backend_.Start(start.stream, std::move(start.run),
                   [this, ticket = start.ticket, stream = start.stream](auto result) {
                     Complete(ticket, stream, std::move(result));
                   });
  }
  if (steps.ends.empty()) return;
  for (Steps::End& end : steps.ends) std::exchange(end.done, nullptr)(std::move(end.result));

  // Last, because Stop's caller may destroy everything as soon as the count reaches zero.
  const absl::MutexLock lock(&mutex_);
  unanswered_ -= std::ssize(steps.ends);
}

void Scheduler::Complete(Ticket ticket, int stream, absl::StatusOr<RunResult> result) {
  Update([&](Steps& steps) {
    mutex_.AssertHeld();
    NoteFault(result.status(), steps);
    if (faulted_) result = refusal_;
    free_streams_.push_back(stream);
    steps.ends.push_back({Remove(ticket), std::move(result)});
  });
}

}  // namespace blasd::server
