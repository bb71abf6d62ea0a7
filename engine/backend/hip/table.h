// A run's table, which is kept both on the device and in pinned memory:
//
//   RunTable | progress | addresses | scalars | image, if small | tallies | reply
//   |-------------------------------- in ---------------------------------|
//                                                               |------ out ------|
//
// Runs that share a launch have one each, kernels::kTableStride apart.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/backend/backend.h"
#include "engine/backend/hip/runtime.h"
#include "kernels/pass.h"

namespace blasd::engine::hip {

// Not thread-safe.
class Table {
 public:
  static absl::StatusOr<Table> Create();

  // The two copies, as kernels address them.
  kernels::RunTable* on_device() const {
    return reinterpret_cast<kernels::RunTable*>(device_.get());
  }
  kernels::RunTable* on_host() const { return reinterpret_cast<kernels::RunTable*>(mapped_); }

  // Writes the host's copy.
  absl::Status Fill(std::span<const Run> runs);
  // The tables that were filled. Empty ones bring them to a power of two, to spare HIP graphs.
  uint32_t rows() const { return routes_.size(); }

  // These queue a copy, of a single run's table.
  absl::Status CopyIn(hipStream_t stream) const;
  absl::Status CopyOut(hipStream_t stream) const;

  // Whether a kernel has brought the results to the host's copy since it was filled.
  bool IsDelivered() const;

  // The tallies and the reply in the host's copy.
  RunResults Results() const;

 private:
  Table() = default;

  kernels::Route RouteOfRow(size_t row) const;
  absl::Status FillRow(size_t row, const Run& run, int64_t room);

  DeviceBytes device_;
  PinnedBytes host_;
  std::byte* mapped_ = nullptr;  // `host_`, as kernels address it.
  std::vector<kernels::Route> routes_;
  size_t runs_ = 0;
};

}  // namespace blasd::engine::hip
