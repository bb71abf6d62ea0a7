// The order in which work may touch one buffer.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/functional/function_ref.h"

namespace blasd::engine {

// The sequence number of a job or a transfer. Later work has a larger one, and none is zero.
using Ticket = uint64_t;

// First come, first served; readers that are next to each other in the queue go together. Only the
// scheduler joins and leaves it, under its lock. A job may do so for 100,000 buffers, so the case
// where nobody waits is inline.
class AccessQueue {
 public:
  // True if access is granted at once.
  bool Join(Ticket ticket, bool writes) {
    if (waiting_.empty() && TryHold(writes)) return true;
    Wait(ticket, writes);
    return false;
  }

  // Gives up access, or a place in the queue, and calls `grant` for all whose turn that makes it.
  void Leave(Ticket ticket, absl::FunctionRef<void(Ticket)> grant) {
    if (waiting_.empty()) {
      --holders_;
    } else {
      LeaveAndGrant(ticket, grant);
    }
  }

  // As the scheduler's calls of the same names.
  bool HoldWrites(uint64_t version, std::function<void()> on_write);
  void AllowWrites(absl::FunctionRef<void(Ticket)> grant);
  // The writers that wait because writes are held.
  std::vector<Ticket> HeldWriters() const;

  // The first that waits with a later ticket than `ticket`. Zero if none does, or writes are held.
  Ticket NextWaiter(Ticket ticket) const;

  bool has_waiters() const { return !waiting_.empty(); }

  // Goes up as each writer is granted access. Thread-safe.
  uint64_t version() const { return version_.load(std::memory_order_acquire); }

  // Whether work that joins now finds the content that a reader found at `version`. Anyone who
  // waits is a writer, or is behind one.
  bool IsStillAt(uint64_t version) const { return waiting_.empty() && version_ == version; }

  // Whether the buffer is about to be replaced, so that a write to it would be lost.
  bool is_retired() const { return is_retired_; }
  void set_retired(bool is_retired) { is_retired_ = is_retired; }

  // Whether the buffer stays when the client that made it leaves, so that the client's queued
  // writes to it must still run. Thread-safe.
  bool outlives_owner() const { return outlives_owner_; }
  void set_outlives_owner(bool outlives) { outlives_owner_ = outlives; }

 private:
  bool TryHold(bool writes) {
    if (holders_ > 0 && (writes || holder_writes_)) return false;
    if (writes && on_held_write_) return false;
    ++holders_;
    holder_writes_ = writes;
    if (writes) version_.store(version() + 1, std::memory_order_release);
    return true;
  }
  void Wait(Ticket ticket, bool writes);
  void LeaveAndGrant(Ticket ticket, absl::FunctionRef<void(Ticket)> grant);
  void Grant(absl::FunctionRef<void(Ticket)> grant);

  absl::btree_map<Ticket, bool> waiting_;  // The value says whether it writes.
  std::function<void()> on_held_write_;    // Set while writes are held.
  std::atomic<uint64_t> version_ = 0;
  int32_t holders_ = 0;
  bool holder_writes_ = false;
  bool is_retired_ = false;
  std::atomic<bool> outlives_owner_ = false;
};

// A request to read or write one buffer.
struct Claim {
  AccessQueue* queue = nullptr;
  bool writes = false;
};

// The version that a job expects of one buffer.
struct ExpectedVersion {
  const AccessQueue* queue = nullptr;
  uint64_t version = 0;
};

}  // namespace blasd::engine
