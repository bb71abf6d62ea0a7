// How a back end works on the memory of the program that it is part of.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/backend/backend.h"

namespace blasd::engine {

// A hipStream_t of the host program's. Null is the device's default stream. The CPU has none.
using CallerStream = void*;

// The stream for this thread's work on the host program's GPU memory. StreamScope sets it.
inline thread_local CallerStream current_caller_stream = nullptr;

// Runs a program on the calling thread or, on a GPU, on the caller's stream. It takes none of the
// back end's own streams. Thread-safe. A stream that is not valid or belongs to another device is
// INVALID_VALUE, and so is one that is being captured into a graph, except where a call says so.
//
// A GPU reads a run's program before the call returns. `keep` holds the device memory that the run
// needs, and is dropped some time after the run has ended, on any thread.
class DirectRunner {
 public:
  using Keep = std::shared_ptr<const void>;
  using Done = std::function<void(absl::StatusOr<RunResult>)>;

  virtual ~DirectRunner() = default;

  // INVALID_POINTER unless the device can reach the first and the last of `bytes`.
  virtual absl::Status CheckMemory(std::span<const std::byte> bytes) = 0;

  // Blocks until the run has ended. An InterruptScope ends a run on the CPU, and a wait for a GPU.
  virtual absl::StatusOr<RunResult> RunAndWait(const Run& run, CallerStream stream, Keep keep) = 0;
  // A GPU returns once the run is on the stream.
  virtual absl::Status RunAndForget(const Run& run, CallerStream stream, Keep keep) = 0;
  // The same, and after OK `done` is called exactly once, on any thread, as soon as the run has
  // ended. With `after_others`, it also comes after all earlier runs of this kind, on any stream.
  virtual absl::Status RunAndReport(const Run& run, CallerStream stream, bool after_others,
                                    Done done) = 0;

  // Whether work that is queued on `stream` goes into a graph of the host program's.
  virtual absl::StatusOr<bool> IsCaptured(CallerStream stream) = 0;
  // Adds the run to that graph. Once the graph and its instances have gone, `keep` is dropped by
  // the next call of this or of RunAndForget. Until then, it must keep the back end alive.
  virtual absl::Status Capture(const Run& run, CallerStream stream, Keep keep) = 0;

  // These block until the work queued so far has ended: that on `stream`, and all on the device.
  // After the second, every `keep` of that work has been dropped.
  virtual absl::Status AwaitStream(CallerStream stream) = 0;
  virtual absl::Status AwaitDevice() = 0;
};

}  // namespace blasd::engine
