#include "engine/scheduler/access_queue.h"

namespace blasd::engine {

bool AccessQueue::HoldWrites(uint64_t version, std::function<void()> on_write) {
  // A reader waits only behind a writer.
  if (version != version_ || !waiting_.empty()) return false;
  on_held_write_ = std::move(on_write);
  return true;
}

void AccessQueue::AllowWrites(absl::FunctionRef<void(Ticket)> grant) {
  on_held_write_ = nullptr;
  Grant(grant);
}

std::vector<Ticket> AccessQueue::HeldWriters() const {
  std::vector<Ticket> writers;
  for (const auto& [ticket, writes] : waiting_) {
    if (writes && on_held_write_) writers.push_back(ticket);
  }
  return writers;
}

Ticket AccessQueue::NextWaiter(Ticket ticket) const {
  const auto next = waiting_.upper_bound(ticket);
  return next == waiting_.end() || on_held_write_ ? 0 : next->first;
}

void AccessQueue::Wait(Ticket ticket, bool writes) {
  waiting_.emplace(ticket, writes);
  if (writes && on_held_write_) on_held_write_();
}

void AccessQueue::LeaveAndGrant(Ticket ticket, absl::FunctionRef<void(Ticket)> grant) {
  if (waiting_.erase(ticket) == 0) --holders_;
  Grant(grant);
}

void AccessQueue::Grant(absl::FunctionRef<void(Ticket)> grant) {
  while (!waiting_.empty() && TryHold(waiting_.begin()->second)) {
    grant(waiting_.begin()->first);
    waiting_.erase(waiting_.begin());
  }
}

}  // namespace blasd::engine
