// Runs one RunGroup at a time on the GPU, and collects its results.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/backend/backend.h"
#include "engine/backend/hip/launcher.h"
#include "engine/backend/hip/runtime.h"
#include "engine/backend/hip/table.h"

namespace blasd::engine::hip {

// A run is a copy of its table in, one graph, and a copy out. Small runs are a graph alone, which
// moves their tables itself, on a HIP stream that goes ahead of large runs. Not thread-safe.
class RunStream {
 public:
  static absl::StatusOr<std::unique_ptr<RunStream>> Create(const LaunchOptions& options);

  // Queues the runs without waiting for the device. Poll reports any error.
  void Begin(const RunGroup& group);

  // Empty while the device is at work. Otherwise the runs no longer touch their memory.
  std::optional<absl::StatusOr<RunResults>> Poll();

 private:
  using Clock = std::chrono::steady_clock;

  struct Parts {
    TableMemory memory;
    OwnedEvent started;
    OwnedEvent ended;
    OwnedEvent released;
    OwnedStream for_large;
    OwnedStream for_small;
  };

  RunStream(Parts parts, const LaunchOptions& options);

  Launcher& launcher() { return small_ ? for_small_ : for_large_; }
  absl::Status Enqueue(const RunGroup& group);
  absl::StatusOr<RunResults> Collect() const;

  TableMemory memory_;
  Table table_;
  OwnedEvent started_;
  OwnedEvent ended_;
  OwnedEvent released_;  // Follows a small run. Null on a card where the run's flag is enough.
  Launcher for_large_;
  Launcher for_small_;

  // Of the runs in flight.
  bool small_ = false;
  bool cache_hit_ = false;
  Clock::time_point launched_;
  absl::Status status_;
};

}  // namespace blasd::engine::hip
