// A device that holds memory and runs programs.
#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kernels/program.h"

namespace blasd::engine {

class DirectRunner;

struct DeviceInfo {
  bool is_gpu() const { return backend == "gpu"; }

  std::string backend;  // "gpu" or "cpu".
  std::string name;
  int64_t free_bytes = 0;  // What an engine may count on, as of when the back end was opened.
  int streams = 0;
  // About what it does in some tens of milliseconds, as CostOf measures a program.
  double slice_cost = 0;
};

// Device memory, aligned to kernels::kAlignment. It must not outlive its back end.
using Slab = std::unique_ptr<std::byte, std::function<void(std::byte*)>>;

using HostPieces = std::span<const std::span<const std::byte>>;

struct RunResult {
  std::vector<kernels::CheckCounts> checks;
  std::string reply;
  uint64_t alarm = 0;  // As in the run table. Only a slice gives it.
  bool graph_cache_hit = false;
  double device_seconds = 0;
};

// Units [begin, end) of one launch. They are whole draws, and all the units before them have run.
struct Slice {
  int launch = 0;
  int64_t begin = 0;
  int64_t end = 0;
  // The last slice's result, whose checks, reply and alarm this one carries on. Empty at first.
  const RunResult* so_far = nullptr;
};

// One execution of a program. All that it points to must live until it is done.
struct Run {
  const kernels::Program* program = nullptr;
  // A copy of the program's image in device memory; needed past kernels::kMaxInlineImageBytes.
  const std::byte* resident_image = nullptr;
  std::byte* scratch = nullptr;
  std::vector<std::byte*> buffers;  // From kernels::kFirstBufferSlot on.
  std::vector<std::complex<double>> scalars;
  std::optional<Slice> slice;  // If set, only that runs. It is alone in its group, and not direct.
};

// Runs that share their kernel launches, and so end together. If there are several, their programs
// have the same launches, and there are no more than any program's `runs_per_launch`.
struct RunGroup {
  absl::InlinedVector<Run, 1> runs;
  // Each run must end before the next begins. Otherwise none touches what another writes.
  bool in_order = false;
  // The caller of Start has nothing to do but wait for these runs. The back end may then finish
  // short ones on that thread, which saves waking two others.
  bool caller_waits = false;
};

using RunResults = absl::InlinedVector<RunResult, 1>;  // In the order of a group's runs.

// Thread-safe. After an error for which IsDeviceFault holds, nothing on the device can be trusted.
// Any other error concerns that call alone. No run may be in flight when it is destroyed.
class Backend {
 public:
  using DoneCallback = std::function<void(absl::StatusOr<RunResults>)>;

  virtual ~Backend() = default;

  virtual const DeviceInfo& info() const = 0;

  // Memory with any content, or MEMORY_ERROR. Slow: take large slabs and divide them.
  virtual absl::StatusOr<Slab> Reserve(int64_t bytes) = 0;

  // These block until the bytes have moved. They are not ordered against runs.
  virtual absl::Status Write(std::byte* device, std::span<const std::byte> host) = 0;
  // Writes the pieces one after another, from `device` on.
  virtual absl::Status Gather(std::byte* device, HostPieces host) {
    absl::Status status;
    for (size_t i = 0; i < host.size() && status.ok(); device += host[i++].size()) {
      status = Write(device, host[i]);
    }
    return status;
  }
  virtual absl::Status Read(const std::byte* device, std::span<std::byte> host) = 0;
  virtual absl::Status Copy(const std::byte* from, std::byte* to, int64_t bytes) = 0;
  virtual absl::Status Clear(std::byte* device, int64_t bytes) = 0;

  // Starts `group` on an idle stream, numbered below info().streams, without waiting for the
  // device. `done` is called exactly once: on one of the back end's threads or, only with
  // `caller_waits` or an error, from within Start. The stream is idle by then, and `done` may call
  // Start.
  virtual void Start(int stream, RunGroup group, DoneCallback done) = 0;

  // Null if it cannot work on the host program's memory.
  virtual DirectRunner* direct() { return nullptr; }
};

}  // namespace blasd::engine
