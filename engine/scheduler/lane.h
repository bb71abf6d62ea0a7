// Shares some streams fairly among tenants.
#pragma once

#include <vector>

#include "absl/container/btree_set.h"
#include "absl/functional/function_ref.h"
#include "engine/scheduler/access_queue.h"

namespace blasd::engine {

// The next stream goes to the tenant that has the fewest of them, and among those to the one that
// has waited longest. A tenant's own jobs go oldest first. Not thread-safe.
class Lane {
 public:
  // One tenant's jobs in one lane.
  class Line {
   public:
    // Its oldest job, or zero.
    Ticket head() const { return ready_.empty() ? 0 : *ready_.begin(); }

   private:
    friend Lane;
    absl::btree_set<Ticket> ready_;
    int running_ = 0;
  };

  explicit Lane(int streams) : streams_(streams) {}

  // For a job that waits only for a stream. Withdrawing any other does nothing.
  void Offer(Line& line, Ticket ticket);
  void Withdraw(Line& line, Ticket ticket);

  // The job whose turn it is, of those at the head of their lines that `eligible` accepts. Zero if
  // there is none, or if the lane is full.
  Ticket Next(absl::FunctionRef<bool(Ticket)> eligible) const;

  // The line takes a stream, and gives it back. The jobs that go on it are withdrawn.
  void Start(Line& line);
  void End(Line& line);

 private:
  const int streams_;
  int running_ = 0;
  std::vector<Line*> turns_;  // The lines with ready jobs. The last to be served is last.
};

}  // namespace blasd::engine
