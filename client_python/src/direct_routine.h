// Routines that are planned for the caller's own memory, and kept for later calls of the same
// shapes. Nothing here touches Python.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "blasd/direct_graph.h"
#include "blasd/routine.h"

namespace blasd::python {

// It never changes, so threads can share it.
class DirectRoutine {
 public:
  // `operands` are the routine's first buffers. A negative `gpu` is the CPU.
  static absl::StatusOr<std::shared_ptr<const DirectRoutine>> Make(Routine routine,
                                                                   std::vector<Parameter> operands,
                                                                   CheckMode check, int gpu,
                                                                   Addresses addresses);

  const Routine& routine() const { return routine_; }  // Without its jobs.
  int64_t pieces() const { return pieces_; }

  struct RunOptions {
    bool waits = true;  // Otherwise the outcome has only a status.
    // No interruption ends its last job, or any of its jobs.
    bool shields_last = false;
    bool shields_all = false;
  };
  // `addresses` are those of all its buffers. The scalars and the outcome are the last job's.
  Outcome Run(std::span<void* const> addresses, const std::vector<Constant>& scalars,
              const RunOptions& options) const;

 private:
  Routine routine_;
  std::vector<DirectGraph> jobs_;
  int64_t pieces_ = 0;
};

// Holds what was used lately, up to a bound. Not thread-safe.
class RoutineCache {
 public:
  // All that a plan depends on.
  using Key = absl::InlinedVector<int64_t, 32>;

  std::shared_ptr<const DirectRoutine> Find(const Key& key);
  void Add(const Key& key, std::shared_ptr<const DirectRoutine> routine);

 private:
  using Map = absl::flat_hash_map<Key, std::shared_ptr<const DirectRoutine>>;

  // When `young_` is full it takes the place of `old_`.
  Map young_;
  Map old_;
  int64_t young_weight_ = 0;
};

}  // namespace blasd::python
