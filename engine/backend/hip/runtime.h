// HIP's errors as statuses, and owners for its handles.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kernels/hip/vendor.h"

namespace blasd::engine::hip {

// MEMORY_ERROR if memory ran out, else a device fault. `doing` reads as in "launching a graph".
absl::Status Check(hipError_t error, const char* doing);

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

absl::StatusOr<OwnedStream> NewStream();
// Its blocks are placed before those of other streams.
absl::StatusOr<OwnedStream> NewUrgentStream();
absl::StatusOr<OwnedEvent> NewEvent();
absl::StatusOr<DeviceBytes> NewDeviceBytes(int64_t size);
absl::StatusOr<PinnedBytes> NewPinnedBytes(int64_t size, unsigned flags = hipHostMallocDefault);

}  // namespace blasd::engine::hip
