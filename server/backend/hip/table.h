// A run's table, which is kept both on the device and in pinned memory:
//
//   RunTable | progress | addresses | scalars | image, if small | tallies | reply
//   |-------------------------------- in ---------------------------------|
//                                                               |------ out ------|
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kernels/pass.h"
#include "server/backend/backend.h"
#include "server/backend/hip/runtime.h"

namespace blasd::server::hip {

// Not thread-safe.
class Table {
 public:
  static absl::StatusOr<Table> Create();

  // The two copies, as kernels address them.
  kernels::RunTable* on_device() const { return route_.on_device; }
  kernels::RunTable* on_host() const { return route_.on_host; }

  // Writes the host's copy.
  absl::Status Fill(const Run& run);

  // These queue a copy.
  absl::Status CopyIn(hipStream_t stream) const;
  absl::Status CopyOut(hipStream_t stream) const;

  // Whether a kernel has brought the results to the host's copy since it was filled.
  bool IsDelivered() const;

  // The tallies and the reply in the host's copy.
  RunResult Results() const;

 private:
  Table() = default;

  DeviceBytes device_;
  PinnedBytes host_;
  kernels::Route route_ = {};
};

}  // namespace blasd::server::hip
