// The order in which work may touch one buffer.
#pragma once

#include <atomic>
#include <cstdint>

#include "absl/container/btree_map.h"
#include "absl/functional/function_ref.h"

namespace blasd::engine {

// Names accepted work. Later work has a larger one.
using Ticket = uint64_t;

// First come, first served; readers that are next to each other in line go together. Only the
// scheduler joins and leaves it, under its lock. A job may do so for 100,000 buffers, so the case
// where nobody waits is inline.
class AccessQueue {
 public:
  // Joins the line. True if access is granted at once.
  bool Join(Ticket ticket, bool writes) {
    if (waiting_.empty() && TryHold(writes)) return true;
    Wait(ticket, writes);
    return false;
  }

  // Gives up access, or a place in line, and calls `grant` for all whose turn that makes it.
  void Leave(Ticket ticket, absl::FunctionRef<void(Ticket)> grant) {
    if (waiting_.empty()) {
      --holders_;
    } else {
      LeaveLine(ticket, grant);
    }
  }

  // Goes up with each writer. Any holder may read it, without the lock.
  uint64_t version() const { return version_; }

  // Whether the buffer outlasts its lease, so that writes to it must too. Thread-safe.
  bool lasting() const { return lasting_; }
  void set_lasting(bool lasting) { lasting_ = lasting; }

 private:
  bool TryHold(bool writes) {
    if (holders_ > 0 && (writes || holder_writes_)) return false;
    ++holders_;
    holder_writes_ = writes;
    if (writes) ++version_;
    return true;
  }
  void Wait(Ticket ticket, bool writes);
  void LeaveLine(Ticket ticket, absl::FunctionRef<void(Ticket)> grant);

  absl::btree_map<Ticket, bool> waiting_;  // To whether it writes.
  uint64_t version_ = 0;
  int32_t holders_ = 0;
  bool holder_writes_ = false;
  std::atomic<bool> lasting_ = false;
};

struct Claim {
  AccessQueue* queue = nullptr;
  bool writes = false;
};

}  // namespace blasd::engine
