// The scheduler's part that puts jobs on streams, and takes them off.
#include <algorithm>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "blasd/error.h"
#include "blasd/interrupt.h"
#include "contract/spin.h"
#include "engine/scheduler/actions.h"
#include "engine/scheduler/scheduler.h"

namespace blasd::engine {
namespace {

bool HasRoomFor(const RunGroup& group, const kernels::Program& program) {
  const kernels::Program& first = *group.runs.front().program;
  return std::ssize(group.runs) < std::min(first.runs_per_launch, program.runs_per_launch) &&
         first.launches == program.launches;
}

}  // namespace

void Scheduler::MarkRunning(Entry& entry) {
  if (std::exchange(entry.running, true)) return;
  --queued_;
  if (!entry.work.callers_stream) ++running_;
}

void Scheduler::AddToGroup(Ticket ticket, Entry& entry, int stream, RunGroup& group) {
  MarkRunning(entry);
  entry.on_stream = true;
  QueueOf(entry).Remove(entry.ready_jobs(), ticket);
  on_stream_[stream].push_back(ticket);
  Work& work = entry.work;
  if (work.slices == nullptr) return group.runs.push_back(std::move(work.run));
  group.runs.emplace_back(work.run).slice = work.slices->Next();
}

// It need not wait for its turn if all earlier work is on callers' streams, since the GPU can put
// it behind those. It is also true once the work has been cancelled.
bool Scheduler::MayQueueOnCallersStream(Ticket ticket) const {
  const auto entry = entries_.find(ticket);
  return entry == entries_.end() || entry->second.claims_left == 0 ||
         (for_callers_ == entries_.size() && *not_yet_with_callers_.begin() == ticket);
}

void Scheduler::QueueOnCallersStream(Ticket ticket) {
  const auto end = [this, ticket](absl::StatusOr<RunResult> result) {
    Update([&](Actions& actions) {
      mutex_.AssertHeld();
      if (!entries_.contains(ticket)) return;
      actions.ends.push_back({Remove(ticket), result});
      NoteFault(result.status(), actions);
    });
  };
  const auto may_queue = [&] {
    mutex_.AssertReaderHeld();
    return MayQueueOnCallersStream(ticket);
  };
  while (!mutex_.LockWhenWithTimeout(absl::Condition(&may_queue), kInterruptPollPeriod)) {
    mutex_.Unlock();
    if (InterruptRequested()) return end(Interrupted());
  }
  if (!entries_.contains(ticket)) return mutex_.Unlock();
  Entry& entry = entries_.at(ticket);
  MarkRunning(entry);  // So that nothing else removes it.
  if (!TakeScratchAtOnce(entry)) {
    mutex_.Unlock();
    absl::StatusOr<Allocation> scratch =
        pool_.Allocate(entry.work.scratch_bytes, entry.work.account->memory_);
    if (!scratch.ok()) return end(scratch.status());
    mutex_.Lock();
    KeepScratch(entry, *std::move(scratch));
  }
  const bool after_others = entry.claims_left > 0;
  const Run run = std::move(entry.work.run);
  const CallerStream stream = entry.work.callers_stream.value_or(nullptr);
  mutex_.Unlock();

  const absl::Status status = backend_.direct()->RunAndReport(run, stream, after_others, end);
  if (!status.ok()) return end(status);
  const absl::MutexLock lock(&mutex_);
  not_yet_with_callers_.erase(ticket);
}

bool Scheduler::TryToAdd(Ticket ticket, int stream, RunGroup& group) {
  Entry& entry = entries_.at(ticket);
  if (entry.length() != Length::kSmall || !HasRoomFor(group, *entry.work.run.program)) return false;
  if (!MayTakeScratch(entry) || !TakeScratchAtOnce(entry)) return false;
  AddToGroup(ticket, entry, stream, group);
  return true;
}

// Adds the jobs that are next in line for the buffers that `first` writes, and wait for no other.
// They get their claims as the jobs before them are removed.
void Scheduler::AddSuccessors(Ticket first, int stream, RunGroup& group) {
  struct Line {
    const AccessQueue* queue;
    Ticket next;
  };
  const Work& leader = entries_.at(first).work;
  absl::InlinedVector<Line, 4> lines;
  for (const Claim& claim : leader.claims) {
    const Ticket next = claim.writes ? claim.queue->NextWaiter(first) : 0;
    if (next != 0) lines.push_back({claim.queue, next});
  }
  // Their kernels run one after another, and must together take no longer than a small job may.
  const size_t launches = group.runs.front().program->launches.size();
  while (!lines.empty() && (group.runs.size() + 1) * launches <= kernels::kMaxRunsPerLaunch) {
    const Ticket ticket = std::ranges::min(lines, {}, &Line::next).next;
    const Entry& entry = entries_.at(ticket);

    if (!entry.dispatched || entry.work.callers_stream || entry.work.account != leader.account) {
      return;
    }
    if (entry.claims_left != std::ranges::count(lines, ticket, &Line::next)) return;
    if (!TryToAdd(ticket, stream, group)) return;
    group.in_order = true;
    for (Line& line : lines) {
      if (line.next == ticket) line.next = line.queue->NextWaiter(ticket);
    }
    lines.erase(std::ranges::remove(lines, 0, &Line::next).begin(), lines.end());
  }
}

void Scheduler::TryToStart(Ticket ticket, Actions& actions) {
  Entry& entry = entries_.at(ticket);
  if (!TakeScratchAtOnce(entry)) return RequestScratch(ticket, entry, actions);
  Actions::Start start{.first = ticket, .stream = free_streams_.back()};
  AddToGroup(ticket, entry, start.stream, start.group);
  if (entry.length() == Length::kSmall) {
    AddSuccessors(ticket, start.stream, start.group);
    while (const Ticket next = start.group.in_order ? 0 : entry.ready_jobs().first()) {
      if (!TryToAdd(next, start.stream, start.group)) break;
    }
  }
  small_goes_first_ = entry.length() != Length::kSmall;
  QueueOf(entry).TakeStream(entry.ready_jobs());
  free_streams_.pop_back();
  actions.starts.push_back(std::move(start));
}

void Scheduler::StartWhatIsDue(Actions& actions) {
  const auto eligible = [this](Ticket ticket) {
    mutex_.AssertHeld();
    return MayTakeScratch(entries_.at(ticket));
  };
  while (!free_streams_.empty()) {
    // Large and small jobs take turns, so that neither kind keeps streams or scratch from the
    // other.
    Ticket ticket = (small_goes_first_ ? small_queue_ : large_queue_).Next(eligible);
    if (ticket == 0) ticket = (small_goes_first_ ? large_queue_ : small_queue_).Next(eligible);
    if (ticket == 0) return;
    TryToStart(ticket, actions);
  }
}

void Scheduler::Update(absl::FunctionRef<void(Actions&)> change) {
  Actions actions;
  {
    const SpinningLock lock(&mutex_);
    change(actions);
    StartWhatIsDue(actions);
  }
  if (!actions.new_fault.ok()) on_fault_(actions.new_fault);
  for (Actions::Start& start : actions.starts) {
    // This thread is free to wait only once it has started all that it has to.
    start.group.caller_waits = &start == &actions.starts.back() &&
                               actions.scratch_requests.empty() &&
                               std::ranges::count(actions.awaited, start.first) > 0;
    backend_.Start(
        start.stream, std::move(start.group),
        [this, stream = start.stream](auto results) { Complete(stream, std::move(results)); });
  }
  if (!actions.ends.empty()) pool_.Trim();
  for (Actions::End& end : actions.ends) std::exchange(end.done, nullptr)(std::move(end.result));
  for (const ScratchRequest& request : actions.scratch_requests) {
    if (in_background_) {
      in_background_([this, request] { Serve(request, {}); });
    } else {
      Serve(request, actions.awaited);
    }
  }
  if (actions.ends.empty()) return;

  // Last, because Stop's caller may destroy everything as soon as the count reaches zero.
  const SpinningLock lock(&mutex_);
  unanswered_ -= std::ssize(actions.ends);
}

void Scheduler::Complete(int stream, absl::StatusOr<RunResults> results) {
  Update([&](Actions& actions) {
    mutex_.AssertHeld();
    NoteFault(results.status(), actions);
    if (faulted_) results = refusal_;
    std::vector<Ticket>& tickets = on_stream_[stream];
    Entry& first = entries_.at(tickets.front());
    QueueOf(first).ReturnStream(first.ready_jobs());
    free_streams_.push_back(stream);
    if (first.work.slices != nullptr && results.ok()) {
      EndSlice(tickets.front(), first, std::move(results->front()), actions);
      return tickets.clear();
    }
    for (size_t i = 0; i < tickets.size(); ++i) {
      using Result = absl::StatusOr<RunResult>;
      actions.ends.push_back({Remove(tickets[i]), results.ok() ? Result(std::move((*results)[i]))
                                                               : Result(results.status())});
    }
    tickets.clear();
  });
}

void Scheduler::EndSlice(Ticket ticket, Entry& entry, RunResult result, Actions& actions) {
  entry.on_stream = false;
  if (std::optional<RunResult> whole = entry.work.slices->End(std::move(result))) {
    actions.ends.push_back({Remove(ticket), *std::move(whole)});
  } else if (const absl::Status refusal = entry.refusal; !refusal.ok()) {
    actions.ends.push_back({Remove(ticket), refusal});
  } else {
    QueueOf(entry).AddInFront(entry.ready_jobs(), ticket);
  }
}

void Scheduler::CutShort(absl::FunctionRef<bool(const Work&)> is_chosen, const absl::Status& status,
                         Actions& actions) {
  std::vector<Ticket> between_slices;
  for (auto& [ticket, entry] : entries_) {
    if (!entry.running || entry.length() != Length::kLong || !is_chosen(entry.work)) continue;
    // No buffer is left half written while anyone can read it.
    if (!faulted_ && std::ranges::any_of(entry.work.claims, &Claim::writes)) continue;
    entry.refusal = status;
    if (!entry.on_stream) between_slices.push_back(ticket);
  }
  for (const Ticket ticket : between_slices) actions.ends.push_back({Remove(ticket), status});
}

}  // namespace blasd::engine
