// Times work on a GPU that does not go through blasd, under the same rules as the work that does.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "bench/bare_device.h"
#include "engine/backend/hip/runtime.h"

namespace blasd::bench {

class GpuTimer {
 public:
  static absl::StatusOr<GpuTimer> Create();

  // Sets the operand, which each timed run then finds afresh at data().
  absl::Status Load(std::span<const std::byte> bytes);
  std::byte* data() const { return data_.get(); }
  hipStream_t stream() const { return stream_.get(); }

  // Leaves nothing of any operand in the L2 cache, and waits for that.
  absl::Status EvictCache() const;

  // The median seconds that the device takes for what `enqueue` puts on stream().
  absl::StatusOr<double> Time(int runs, absl::FunctionRef<absl::Status()> enqueue) const;

  // The best of several plain read kernels, and a device-to-device copy, over the operand.
  absl::StatusOr<ByteTimes> MeasureByteTimes(int runs) const;

 private:
  GpuTimer() = default;

  absl::Status Restore(int64_t size) const;
  absl::Status EnqueueEviction() const;

  int64_t size_ = 0;
  engine::hip::DeviceBytes original_;
  engine::hip::DeviceBytes data_;
  engine::hip::DeviceBytes eviction_;
  engine::hip::OwnedEvent started_;
  engine::hip::OwnedEvent ended_;
  engine::hip::OwnedStream stream_;
};

}  // namespace blasd::bench
