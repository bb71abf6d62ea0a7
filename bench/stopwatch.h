// Times work that does not go through blasd, under the same rules as the work that does.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "server/backend/hip/runtime.h"

namespace blasd::bench {

// The median of `runs` calls of `time_once`, after a few to warm up.
absl::StatusOr<double> Median(int runs, absl::FunctionRef<absl::StatusOr<double>()> time_once);

// Seconds for each byte.
struct Ceilings {
  double read = 0;
  double copy = 0;  // To read it and write it.

  // The least time in which a job can move these bytes.
  double Floor(int64_t reads, int64_t writes) const;
};

class Stopwatch {
 public:
  static absl::StatusOr<Stopwatch> Create(int runs);

  // Sets the operand, which each timed run then finds afresh at data().
  absl::Status Load(std::span<const std::byte> bytes);
  std::byte* data() const { return data_.get(); }
  hipStream_t stream() const { return stream_.get(); }

  // Leaves nothing of any operand in the L2 cache, and waits for that.
  absl::Status EvictCache() const;

  // The median seconds that the device takes for what `enqueue` puts on stream().
  absl::StatusOr<double> Time(absl::FunctionRef<absl::Status()> enqueue) const;

  // The best of several plain read kernels, and a device-to-device copy, over the operand.
  absl::StatusOr<Ceilings> MeasureCeilings() const;

 private:
  Stopwatch() = default;

  absl::Status Restore() const;
  absl::Status EnqueueEviction() const;

  int runs_ = 0;
  int64_t size_ = 0;
  server::hip::DeviceBytes original_;
  server::hip::DeviceBytes data_;
  server::hip::DeviceBytes eviction_;
  server::hip::OwnedEvent started_;
  server::hip::OwnedEvent ended_;
  server::hip::OwnedStream stream_;
};

}  // namespace blasd::bench
