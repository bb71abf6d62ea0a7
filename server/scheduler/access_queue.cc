#include "server/scheduler/access_queue.h"

namespace blasd::server {

bool AccessQueue::Join(Ticket ticket, bool writes) {
  if (waiting_.empty() && TryHold(writes)) return true;
  waiting_.emplace(ticket, writes);
  return false;
}

void AccessQueue::Leave(Ticket ticket, absl::FunctionRef<void(Ticket)> grant) {
  if (waiting_.erase(ticket) == 0) --holders_;
  while (!waiting_.empty() && TryHold(waiting_.begin()->second)) {
    grant(waiting_.begin()->first);
    waiting_.erase(waiting_.begin());
  }
}

bool AccessQueue::TryHold(bool writes) {
  if (holders_ > 0 && (writes || holder_writes_)) return false;
  ++holders_;
  holder_writes_ = writes;
  return true;
}

}  // namespace blasd::server
