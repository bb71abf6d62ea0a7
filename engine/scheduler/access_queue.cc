#include "engine/scheduler/access_queue.h"

namespace blasd::engine {

void AccessQueue::Wait(Ticket ticket, bool writes) { waiting_.emplace(ticket, writes); }

void AccessQueue::LeaveAndGrant(Ticket ticket, absl::FunctionRef<void(Ticket)> grant) {
  if (waiting_.erase(ticket) == 0) --holders_;
  while (!waiting_.empty() && TryHold(waiting_.begin()->second)) {
    grant(waiting_.begin()->first);
    waiting_.erase(waiting_.begin());
  }
}

}  // namespace blasd::engine
