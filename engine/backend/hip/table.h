// A run's table, which is kept both on the device and in pinned memory:
//
//   GpuTable | progress | addresses | scalars | image, if small | checks | reply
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
#include "kernels/hip/gpu_table.h"

namespace blasd::engine::hip {

// Not thread-safe.
class Table {
 public:
  static absl::StatusOr<Table> Create();

  // The two copies, as kernels address them.
  kernels::GpuTable* on_device() const {
    return reinterpret_cast<kernels::GpuTable*>(device_.get());
  }
  kernels::GpuTable* on_host() const { return reinterpret_cast<kernels::GpuTable*>(mapped_); }

  // Writes the host's copy.
  absl::Status Fill(std::span<const Run> runs);
  // The number of tables. Empty ones pad it to a power of two, so that few HIP graphs are needed.
  uint32_t rows() const { return copies_.size(); }

  // These queue a copy, of a single run's table.
  absl::Status CopyIn(hipStream_t stream) const;
  absl::Status CopyOut(hipStream_t stream) const;

  // Whether a kernel has brought the results to the host's copy since it was filled.
  bool IsDelivered() const;

  // The checks and the reply in the host's copy.
  RunResults Results() const;

 private:
  Table() = default;

  kernels::TableCopy CopyOfRow(size_t row) const;
  absl::Status FillRow(size_t row, const Run& run, int64_t room);

  DeviceBytes device_;
  PinnedBytes host_;
  std::byte* mapped_ = nullptr;  // `host_`, as kernels address it.
  std::vector<kernels::TableCopy> copies_;
  size_t runs_ = 0;
};

}  // namespace blasd::engine::hip
