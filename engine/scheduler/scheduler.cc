#include "engine/scheduler/scheduler.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "blasd/error.h"
#include "contract/spin.h"
#include "engine/scheduler/actions.h"

namespace blasd::engine {
namespace {

absl::Status RefuseIfRetired(std::span<const Claim> claims) {
  const auto is_lost = [](const Claim& claim) { return claim.writes && claim.queue->is_retired(); };
  if (std::ranges::none_of(claims, is_lost)) return absl::OkStatus();
  return absl::AbortedError("a buffer that would be written is being replaced");
}

}  // namespace

Scheduler::Scheduler(Backend& backend, Pool& pool,
                     std::function<void(const absl::Status&)> on_fault, Background in_background)
    : backend_(backend),
      pool_(pool),
      on_fault_(std::move(on_fault)),
      in_background_(std::move(in_background)),
      small_queue_(backend.info().streams),
      large_queue_(kMaxLargeRuns),
      on_stream_(backend.info().streams) {
  // Used as a stack: each stream has its own HIP graphs, and the one freed last has the warm ones.
  for (int stream = backend.info().streams - 1; stream >= 0; --stream) {
    free_streams_.push_back(stream);
  }
}

Scheduler::~Scheduler() { Stop(); }

absl::StatusOr<Ticket> Scheduler::Enqueue(Work work, std::span<const ExpectedVersion> expected) {
  const SpinningLock lock(&mutex_);
  BLASD_RETURN_IF_ERROR(refusal_);
  if (draining_) return Stopping();
  for (const auto& [queue, version] : expected) {
    if (queue->IsStillAt(version)) continue;
    return absl::AbortedError("a buffer in `unchanged` has been written since that version");
  }
  BLASD_RETURN_IF_ERROR(RefuseIfRetired(work.claims));
  ++queued_;
  ++unanswered_;
  return Add(std::move(work));
}

void Scheduler::Dispatch(std::span<const Ticket> tickets, bool caller_waits) {
  absl::InlinedVector<Ticket, 1> for_caller;
  Update([&](Actions& actions) {
    mutex_.AssertHeld();
    if (caller_waits) actions.awaited = tickets;
    for (const Ticket ticket : tickets) {
      const auto entry = entries_.find(ticket);
      if (entry == entries_.end() || std::exchange(entry->second.dispatched, true)) continue;
      if (entry->second.work.callers_stream) for_caller.push_back(ticket);
      QueueIfReady(ticket, entry->second);
    }
  });
  for (const Ticket ticket : for_caller) QueueOnCallersStream(ticket);
}

absl::StatusOr<Scheduler::Turn> Scheduler::AwaitTurn(std::vector<Claim> claims,
                                                     Abandoned abandoned) {
  Turn turn(*this);
  mutex_.Lock();
  if (absl::Status retired = RefuseIfRetired(claims); !retired.ok()) {
    mutex_.Unlock();
    return retired;
  }
  turn.claims_ = std::make_unique<std::vector<Claim>>(std::move(claims));
  const Ticket ticket = turn.ticket_ = Add({.claims = *turn.claims_});
  const Entry& entry = entries_.at(ticket);
  const auto decided = [&] {
    mutex_.AssertReaderHeld();
    return entry.claims_left == 0 || !refusal_.ok() || !entry.refusal.ok();
  };
  absl::Status status;
  while (status.ok() && !mutex_.AwaitWithTimeout(absl::Condition(&decided), kAbandonedPollPeriod)) {
    mutex_.Unlock();
    if (abandoned()) status = absl::CancelledError("the transfer was cancelled");
    mutex_.Lock();
  }
  status.Update(refusal_);
  status.Update(entry.refusal);
  mutex_.Unlock();
  BLASD_RETURN_IF_ERROR(status);
  return turn;
}

Scheduler::Turn::~Turn() {
  if (claims_ == nullptr) return;
  scheduler_.Update([&](Actions& /*actions*/) {
    scheduler_.mutex_.AssertHeld();
    scheduler_.Remove(ticket_);
  });
}

bool Scheduler::Turn::IsAwaited() const {
  const absl::MutexLock lock(&scheduler_.mutex_);
  return std::ranges::any_of(*claims_,
                             [](const Claim& claim) { return claim.queue->has_waiters(); });
}

bool Scheduler::HoldWrites(AccessQueue& queue, uint64_t version, std::function<void()> on_write) {
  const SpinningLock lock(&mutex_);
  return queue.HoldWrites(version, std::move(on_write));
}

void Scheduler::AllowWrites(AccessQueue& queue) {
  Update([&](Actions& /*actions*/) {
    queue.AllowWrites([this](Ticket next) {
      mutex_.AssertHeld();
      Grant(next);
    });
  });
}

void Scheduler::RefuseWrites(AccessQueue& queue, const absl::Status& refusal) {
  Update([&](Actions& actions) {
    mutex_.AssertHeld();
    for (const Ticket ticket : queue.HeldWriters()) {
      Entry& entry = entries_.at(ticket);
      if (entry.is_transfer()) {
        entry.refusal = refusal;
      } else {
        actions.ends.push_back({Remove(ticket), refusal});
      }
    }
  });
}

absl::Status Scheduler::fault() const {
  const absl::MutexLock lock(&mutex_);
  return faulted_ ? refusal_ : absl::OkStatus();
}

absl::Status Scheduler::Retire(AccessQueue& queue, uint64_t version) {
  const absl::MutexLock lock(&mutex_);
  if (!queue.IsStillAt(version)) {
    return absl::AbortedError("the buffer in `replaces` has been written since that version");
  }
  queue.set_retired(true);
  return absl::OkStatus();
}

void Scheduler::Reinstate(AccessQueue& queue) {
  const absl::MutexLock lock(&mutex_);
  queue.set_retired(false);
}

Scheduler::Stage Scheduler::StageOf(Ticket ticket) const {
  const absl::MutexLock lock(&mutex_);
  return StageOfLocked(ticket);
}

Scheduler::Load Scheduler::load() const {
  const absl::MutexLock lock(&mutex_);
  const auto with_callers = static_cast<int64_t>(for_callers_ - not_yet_with_callers_.size());
  return {.queued = queued_, .running = running_ + with_callers};
}

Scheduler::Stage Scheduler::Cancel(Ticket ticket) {
  Stage stage = Stage::kEnded;
  Update([&](Actions& actions) {
    mutex_.AssertHeld();
    stage = StageOfLocked(ticket);
    if (stage != Stage::kQueued) return;
    actions.ends.push_back(
        {Remove(ticket), absl::CancelledError("the job was cancelled unstarted")});
  });
  return stage;
}

void Scheduler::CancelAll(const AccountQueue& account, uint64_t owner) {
  Update([&](Actions& actions) {
    mutex_.AssertHeld();
    // Newest first: a write to a buffer that stays needs the earlier writes to what it reads.
    absl::flat_hash_set<const AccessQueue*> needed;
    const auto matters = [&](const Claim& claim) {
      return claim.writes && (claim.queue->outlives_owner() || needed.contains(claim.queue));
    };
    for (const Ticket ticket : QueuedJobs()) {
      const Work& work = entries_.at(ticket).work;
      if (work.account != &account) continue;
      if (std::ranges::any_of(work.claims, matters)) {
        for (const Claim& claim : work.claims) needed.insert(claim.queue);
      } else if (work.owner == owner) {
        actions.ends.push_back(
            {Remove(ticket), absl::CancelledError("the job's client left before it started")});
      }
    }
    CutShort([&](const Work& work) { return work.account == &account && work.owner == owner; },
             absl::CancelledError("the job's client left before it ended"), actions);
  });
}

absl::Status Scheduler::Observe(absl::Status status) {
  if (IsDeviceFault(status)) {
    Update([&](Actions& actions) {
      mutex_.AssertHeld();
      NoteFault(status, actions);
    });
  }
  return status;
}

bool Scheduler::Drain(absl::Time deadline) {
  bool idle = false;
  Update([&](Actions& actions) {
    mutex_.AssertHeld();
    draining_ = true;
    mutex_.AwaitWithDeadline(absl::Condition(this, &Scheduler::IsIdle), deadline);
    EndQueued(Stopping(), actions);
    idle = running_ == 0;
  });
  return idle;
}

void Scheduler::Stop() {
  Update([&](Actions& actions) {
    mutex_.AssertHeld();
    refusal_.Update(Stopping());
    EndQueued(refusal_, actions);
  });
  const absl::MutexLock lock(&mutex_, absl::Condition(this, &Scheduler::IsIdle));
}

// All claims join their queues in one step, so queues agree on the order and nothing can deadlock.
Ticket Scheduler::Add(Work work) {
  const Ticket ticket = ++last_ticket_;
  Entry& entry = entries_[ticket];
  entry.work = std::move(work);
  if (entry.work.callers_stream) {
    ++for_callers_;
    not_yet_with_callers_.insert(ticket);
  }
  for (const Claim& claim : entry.work.claims) {
    if (!claim.queue->Join(ticket, claim.writes)) ++entry.claims_left;
  }
  return ticket;
}

void Scheduler::QueueIfReady(Ticket ticket, const Entry& entry) {
  if (entry.claims_left > 0 || !entry.dispatched || entry.work.callers_stream) return;
  if (entry.on_stream) return;  // It went in order with the job that it waited for.
  QueueOf(entry).Add(entry.ready_jobs(), ticket);
}

void Scheduler::Grant(Ticket ticket) {
  Entry& entry = entries_.at(ticket);
  --entry.claims_left;
  QueueIfReady(ticket, entry);
}

Work::Done Scheduler::Remove(Ticket ticket) {
  auto removed = entries_.extract(ticket);
  Entry& entry = removed.mapped();
  if (!entry.is_transfer() && !entry.on_stream) QueueOf(entry).Remove(entry.ready_jobs(), ticket);
  if (entry.is_queued_job()) --queued_;
  if (entry.running && !entry.work.callers_stream) --running_;
  if (entry.work.callers_stream) {
    --for_callers_;
    not_yet_with_callers_.erase(ticket);
  }
  ReturnScratch(entry);

  const auto grant = [this](Ticket next) {
    mutex_.AssertHeld();
    Grant(next);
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

void Scheduler::EndQueued(const absl::Status& status, Actions& actions) {
  for (const Ticket ticket : QueuedJobs()) actions.ends.push_back({Remove(ticket), status});
  CutShort([](const Work& /*work*/) { return true; }, status, actions);
}

void Scheduler::NoteFault(const absl::Status& status, Actions& actions) {
  if (faulted_ || !IsDeviceFault(status)) return;
  faulted_ = true;
  refusal_ = status;
  actions.new_fault = status;
  EndQueued(status, actions);
}

Scheduler::Stage Scheduler::StageOfLocked(Ticket ticket) const {
  const auto entry = entries_.find(ticket);
  if (entry == entries_.end()) return Stage::kEnded;
  return entry->second.running ? Stage::kRunning : Stage::kQueued;
}

}  // namespace blasd::engine
