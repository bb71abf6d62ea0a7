// The order in which work may touch one buffer.
#pragma once

#include <cstdint>

#include "absl/container/btree_map.h"
#include "absl/functional/function_ref.h"

namespace blasd::server {

// Names accepted work. Later work has a larger one.
using Ticket = uint64_t;

// First come, first served; readers that are next to each other in line go together. Not
// thread-safe: only the scheduler touches it, under its lock.
class AccessQueue {
 public:
  // Joins the line. True if access is granted at once.
  bool Join(Ticket ticket, bool writes);

  // Gives up access, or a place in line, and calls `grant` for all whose turn that makes it.
  void Leave(Ticket ticket, absl::FunctionRef<void(Ticket)> grant);

 private:
  bool TryHold(bool writes);

  int64_t holders_ = 0;
  bool holder_writes_ = false;
  absl::btree_map<Ticket, bool> waiting_;  // To whether it writes.
};

}  // namespace blasd::server
