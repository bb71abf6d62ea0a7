// A HIP stream that carries one run at a time.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "server/backend/backend.h"
#include "server/backend/hip/launcher.h"
#include "server/backend/hip/runtime.h"

namespace blasd::server::hip {

// A run is one copy in, one graph, and one copy out, of a table that the stream keeps on the device
// and in pinned memory:
//
//   RunTable | progress | addresses | scalars | image, if small | tallies | reply
//   |-------------------------------- in ---------------------------------|
//                                                               |------ out ------|
//
// Not thread-safe.
class RunStream {
 public:
  static absl::StatusOr<std::unique_ptr<RunStream>> Create(LaunchOptions options);

  // Queues the run without waiting for the device. Poll reports any error.
  void Begin(const Run& run);

  // Empty while the device is at work. Otherwise the run no longer touches its memory.
  std::optional<absl::StatusOr<RunResult>> Poll();

 private:
  // Offsets in the table.
  struct Layout {
    int64_t addresses;
    int64_t scalars;
    int64_t image;
    int64_t tallies;
    int64_t reply;
    int64_t end;
  };

  RunStream(DeviceBytes table, LaunchOptions options);

  static Layout LayOut(const Run& run);
  void FillTable(const Run& run);
  absl::Status Enqueue(const Run& run);
  absl::StatusOr<RunResult> Collect() const;

  DeviceBytes table_;
  PinnedBytes mirror_;
  Launcher launcher_;
  OwnedEvent started_;
  OwnedEvent ended_;
  OwnedStream stream_;

  // Of the run in flight.
  Layout layout_ = {};
  int64_t tallies_ = 0;
  bool cache_hit_ = false;
  absl::Status status_;
};

}  // namespace blasd::server::hip
