// The GPU behind the stand-in's HIP calls, and the controls that a test has over it.
//
// It does the least that HIP promises. Memory comes dirty, a stream's work stays pending until
// someone waits for it, and blocks and unordered graph nodes run in no friendly order. It says
// nothing about speed, or about the memory model: only one thread ever runs at a time.
#pragma once

#include <hip/hip_runtime_api.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <random>
#include <source_location>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"

// NOLINTBEGIN(readability-identifier-naming): the names are HIP's.
struct ihipStream_t {
  // Adds the work to `pending`, or else to `capture`.
  void Queue(std::function<void()> work);

  int device = 0;
  int priority = 0;
  std::deque<std::function<void()>> pending;
  bool held = false;  // It is as if behind a long kernel: only a call that blocks gets it to move.
  hipGraph_t capture = nullptr;  // The graph that it is being captured into.
};

struct ihipEvent_t {
  using Time = std::optional<std::chrono::steady_clock::time_point>;

  // A record of it has been queued.
  void Arm() {
    armed = true;
    time->reset();
  }
  // The same, but those that wait for an earlier record go on waiting for that one.
  void ArmOn(ihipStream_t* recording) {
    time = std::make_shared<Time>();
    armed = true;
    stream = recording;
  }
  std::function<void()> Recorder() const {
    return [time = time] { *time = std::chrono::steady_clock::now(); };
  }

  bool timed = true;
  bool releases_to_system = false;
  bool armed = false;
  ihipStream_t* stream = nullptr;  // Of its last record outside a graph.
  // Shared with a stream's work, which may outlive the event. Empty while that is pending.
  std::shared_ptr<Time> time = std::make_shared<Time>();
};
// NOLINTEND(readability-identifier-naming)

namespace blasd::stand_in {

class Block;

enum class Defect : uint8_t {
  kNone,
  kAbsent,          // The driver sees no device.
  kSkipsKernels,    // Launches succeed and do nothing.
  kRunsGraphsOnce,  // As above, from a graph's second launch on.
  kHasNoCode,       // It is a gfx1201, for which the kernels were not compiled.
  kCachesWrites,    // It is a gfx908, whose kernels cannot write its L2 cache back.
};

struct Counts {
  int64_t calls = 0;
  int64_t handles = 0;  // Allocations, streams, events, graphs and instances that are alive.
  int64_t instances = 0;
  int64_t graph_launches = 0;
  int64_t kernel_launches = 0;   // Outside graphs.
  int64_t unreleased_grids = 0;  // Those that ran since an event last wrote the cache back.
  int last_priority = 0;         // Of the stream that last ran an operation.
};

// It stands for two devices, which share their memory. The wave width is BLASD_TEST_WAVE_WIDTH, or
// else 64.
class Device {
 public:
  static constexpr size_t kMemoryBytes = size_t{2} << 30;

  static constexpr int kDevices = 2;
  static inline thread_local int current = 0;
  static inline thread_local hipStreamCaptureMode capture_mode = hipStreamCaptureModeGlobal;

  static Device& Get();

  // These are for tests, and are thread-safe.

  // Forgets all faults and counts. What was allocated before must not be used again.
  void Reset(Defect defect = Defect::kNone);
  // Makes the call that follows `successes` more calls return `error`. A release that fails still
  // releases, and a wait that fails loses the stream's work.
  void FailCall(int64_t successes, hipError_t error);
  // The signature of the call that was made to fail, or nothing if it has not come.
  std::string failed_call();
  Counts counts();
  // What a kernel or a caller first did wrong, or nothing. As on ROCm, every later call fails.
  std::string fault();
  void Hold(hipStream_t stream, bool held);

  // These are for the HIP calls. All but the first two are for use inside a `body`.

  // Runs `body` under the device's lock, unless this call is to fail.
  hipError_t Call(absl::FunctionRef<hipError_t()> body,
                  std::source_location call = std::source_location::current());
  // Runs it in any case, with the error that the call will return.
  hipError_t CallAlways(absl::FunctionRef<hipError_t(hipError_t)> body,
                        std::source_location call = std::source_location::current());

  Defect defect() const { return defect_; }
  Counts& mutable_counts() { return counts_; }
  hipError_t Fault(const std::string& message);
  // Whether this thread may not allocate, free or wait, since some stream is being captured.
  bool IsBarredByCapture() const;

  enum class Space : uint8_t { kDevice, kPinned };
  size_t FreeBytes() const;
  hipError_t Allocate(Space space, size_t bytes, void** memory);
  hipError_t Free(Space space, void* memory);
  bool Holds(Space space, const void* memory, size_t bytes) const;

  // The device whose allocation holds `address`, if any does.
  std::optional<int> OwnerOf(const void* address) const;

  // `stream`, or for null the current device's default one. Null if it is not of that device.
  hipStream_t Find(hipStream_t stream);
  void AdvanceAll();
  hipStream_t NewStream();
  void DeleteStream(hipStream_t stream);
  // Runs at most `limit` of the stream's pending operations.
  hipError_t Advance(hipStream_t stream, size_t limit = SIZE_MAX);

  void RunGrid(const std::function<void()>& kernel, dim3 grid, dim3 block, size_t shared_bytes);

 private:
  struct Allocation {
    Space space;
    int device;
    size_t bytes;
    std::unique_ptr<void, void (*)(void*)> memory;
  };

  Device();

  std::mutex mutex_;
  Defect defect_ = Defect::kNone;
  Counts counts_;
  int64_t failing_call_ = -1;
  hipError_t failure_ = hipSuccess;
  std::string failed_call_;
  std::string fault_;
  std::map<uintptr_t, Allocation> allocations_;
  std::list<ihipStream_t> streams_;  // The first are the devices' default ones.
  std::unique_ptr<Block> block_;
  std::minstd_rand random_;
};

}  // namespace blasd::stand_in
