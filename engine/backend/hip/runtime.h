// HIP's errors as statuses, and owners for its handles.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <type_traits>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kernels/hip/vendor.h"

namespace blasd::engine::hip {

// MEMORY_ERROR if memory ran out, INVALID_VALUE for a stream that cannot be used, and else a device
// fault. `doing` reads as in "launching a graph".
absl::Status Check(hipError_t error, const char* doing);

// The host program may share our runtime, and would take an error of ours for its own.
inline void ForgetLastError() { static_cast<void>(hipGetLastError()); }

// Makes `device` the thread's current one while it lives. If that fails, so do the calls within it.
//
// It also relaxes the thread's capture mode. Otherwise, while the host program captures a graph,
// allocating memory or waiting for a stream of our own would be an error, and would spoil that
// graph.
class DeviceScope {
 public:
  explicit DeviceScope(int device);
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  std::optional<int> previous_;  // Empty if it was the current one.
  hipStreamCaptureMode capture_mode_ = hipStreamCaptureModeRelaxed;  // Exchanged for the thread's.
};

// Nothing can be done about a handle that fails to close.
template <auto kClose>
struct Closer {
  template <typename T>
  void operator()(T* handle) const {
    static_cast<void>(kClose(handle));
  }
};

template <typename Handle, auto kClose>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Closer<kClose>>;

using OwnedStream = Owned<hipStream_t, hipStreamDestroy>;
using OwnedEvent = Owned<hipEvent_t, hipEventDestroy>;
using OwnedGraph = Owned<hipGraph_t, hipGraphDestroy>;
using OwnedGraphExec = Owned<hipGraphExec_t, hipGraphExecDestroy>;
using DeviceBytes = Owned<std::byte*, hipFree>;
using PinnedBytes = Owned<std::byte*, hipHostFree>;

// The blocks of a stream with a higher priority are placed first. On AMD the streams of one
// priority share four hardware queues, so only those of different priorities never wait for each
// other. On NVIDIA, kLow is kNormal.
enum class Priority : uint8_t { kLow, kNormal, kHigh };

absl::StatusOr<OwnedStream> NewStream(Priority priority = Priority::kNormal);
// Once it has happened, the host and the copy engines see all that its stream wrote before it.
absl::StatusOr<OwnedEvent> NewEvent(unsigned flags = hipEventDefault);
absl::StatusOr<DeviceBytes> NewDeviceBytes(int64_t size);
absl::StatusOr<PinnedBytes> NewPinnedBytes(int64_t size, unsigned flags = hipHostMallocDefault);

}  // namespace blasd::engine::hip
