#include "bench/gpu_timer.h"

#include <algorithm>
#include <cmath>

#include "bench/read_kernel.h"
#include "bench/timing.h"
#include "blasd/error.h"

namespace blasd::bench {
namespace {

namespace hip = engine::hip;

// Several times any card's L2 cache.
constexpr int64_t kEvictionBytes = 256 << 20;

}  // namespace

absl::StatusOr<GpuTimer> GpuTimer::Create() {
  GpuTimer timer;
  BLASD_ASSIGN_OR_RETURN(timer.eviction_, hip::NewDeviceBytes(kEvictionBytes));
  BLASD_ASSIGN_OR_RETURN(timer.started_, hip::NewEvent());
  BLASD_ASSIGN_OR_RETURN(timer.ended_, hip::NewEvent());
  BLASD_ASSIGN_OR_RETURN(timer.stream_, hip::NewStream());
  BLASD_RETURN_IF_ERROR(hip::Check(
      hipMemsetAsync(timer.eviction_.get(), 1, kEvictionBytes, timer.stream()), "clearing"));
  return timer;
}

absl::Status GpuTimer::Load(std::span<const std::byte> bytes) {
  size_ = std::ssize(bytes);
  BLASD_ASSIGN_OR_RETURN(original_, hip::NewDeviceBytes(size_));
  BLASD_ASSIGN_OR_RETURN(data_, hip::NewDeviceBytes(size_));
  BLASD_RETURN_IF_ERROR(hip::Check(
      hipMemcpyAsync(original_.get(), bytes.data(), size_, hipMemcpyHostToDevice, stream()),
      "uploading"));
  return hip::Check(hipStreamSynchronize(stream()), "uploading");
}

absl::Status GpuTimer::Restore(int64_t size) const {
  return hip::Check(
      hipMemcpyAsync(data(), original_.get(), size, hipMemcpyDeviceToDevice, stream()), "copying");
}

absl::Status GpuTimer::EnqueueEviction() const {
  return hip::Check(EnqueueRead(eviction_.get(), kEvictionBytes, 1, stream()), "evicting");
}

absl::Status GpuTimer::EvictCache() const {
  BLASD_RETURN_IF_ERROR(EnqueueEviction());
  return hip::Check(hipStreamSynchronize(stream()), "evicting");
}

absl::StatusOr<double> GpuTimer::Time(int runs, absl::FunctionRef<absl::Status()> enqueue) const {
  return Median(runs, [&]() -> absl::StatusOr<double> {
    // The device is still busy with these when the work is queued, so no launch gap is timed.
    BLASD_RETURN_IF_ERROR(Restore(size_));
    BLASD_RETURN_IF_ERROR(EnqueueEviction());
    BLASD_RETURN_IF_ERROR(hip::Check(hipEventRecord(started_.get(), stream()), "timing"));
    BLASD_RETURN_IF_ERROR(enqueue());
    BLASD_RETURN_IF_ERROR(hip::Check(hipEventRecord(ended_.get(), stream()), "timing"));
    BLASD_RETURN_IF_ERROR(hip::Check(hipStreamSynchronize(stream()), "running"));
    float milliseconds = 0;
    BLASD_RETURN_IF_ERROR(
        hip::Check(hipEventElapsedTime(&milliseconds, started_.get(), ended_.get()), "timing"));
    return milliseconds * 1e-3;
  });
}

absl::StatusOr<ByteTimes> GpuTimer::MeasureByteTimes(int runs) const {
  const int64_t size = size_ >> 20 << 20;
  double read = INFINITY;
  for (const int rounds : {1, 4, 16}) {
    BLASD_ASSIGN_OR_RETURN(const double seconds, Time(runs, [&] {
                             return hip::Check(EnqueueRead(data(), size, rounds, stream()),
                                               "reading");
                           }));
    read = std::min(read, seconds);
  }
  BLASD_ASSIGN_OR_RETURN(const double copy, Time(runs, [&] { return Restore(size); }));
  return ByteTimes{read / static_cast<double>(size), copy / static_cast<double>(size)};
}

}  // namespace blasd::bench
