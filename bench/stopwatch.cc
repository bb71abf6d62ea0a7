#include "bench/stopwatch.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "bench/read_kernel.h"
#include "blasd/error.h"

namespace blasd::bench {
namespace {

namespace hip = server::hip;

constexpr int kWarmUpRuns = 3;
// Several times any card's L2 cache.
constexpr int64_t kEvictionBytes = 256 << 20;

}  // namespace

absl::StatusOr<double> Median(int runs, absl::FunctionRef<absl::StatusOr<double>()> time_once) {
  std::vector<double> times;
  for (int run = -kWarmUpRuns; run < runs; ++run) {
    BLASD_ASSIGN_OR_RETURN(const double time, time_once());
    if (run >= 0) times.push_back(time);
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

double Ceilings::Floor(int64_t reads, int64_t writes) const {
  return read * static_cast<double>(reads) + (copy - read) * static_cast<double>(writes);
}

absl::StatusOr<Stopwatch> Stopwatch::Create(int runs) {
  Stopwatch watch;
  watch.runs_ = runs;
  BLASD_ASSIGN_OR_RETURN(watch.eviction_, hip::NewDeviceBytes(kEvictionBytes));
  BLASD_ASSIGN_OR_RETURN(watch.started_, hip::NewEvent());
  BLASD_ASSIGN_OR_RETURN(watch.ended_, hip::NewEvent());
  BLASD_ASSIGN_OR_RETURN(watch.stream_, hip::NewStream());
  BLASD_RETURN_IF_ERROR(hip::Check(
      hipMemsetAsync(watch.eviction_.get(), 1, kEvictionBytes, watch.stream()), "clearing"));
  return watch;
}

absl::Status Stopwatch::Load(std::span<const std::byte> bytes) {
  size_ = std::ssize(bytes);
  BLASD_ASSIGN_OR_RETURN(original_, hip::NewDeviceBytes(size_));
  BLASD_ASSIGN_OR_RETURN(data_, hip::NewDeviceBytes(size_));
  BLASD_RETURN_IF_ERROR(hip::Check(
      hipMemcpyAsync(original_.get(), bytes.data(), size_, hipMemcpyHostToDevice, stream()),
      "uploading"));
  return hip::Check(hipStreamSynchronize(stream()), "uploading");
}

absl::Status Stopwatch::Restore() const {
  return hip::Check(
      hipMemcpyAsync(data(), original_.get(), size_, hipMemcpyDeviceToDevice, stream()), "copying");
}

absl::Status Stopwatch::EnqueueEviction() const {
  return hip::Check(EnqueueRead(eviction_.get(), kEvictionBytes, 1, stream()), "evicting");
}

absl::Status Stopwatch::EvictCache() const {
  BLASD_RETURN_IF_ERROR(EnqueueEviction());
  return hip::Check(hipStreamSynchronize(stream()), "evicting");
}

absl::StatusOr<double> Stopwatch::Time(absl::FunctionRef<absl::Status()> enqueue) const {
  return Median(runs_, [&]() -> absl::StatusOr<double> {
    // The device is still busy with these when the work is queued, so no launch gap is timed.
    BLASD_RETURN_IF_ERROR(Restore());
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

absl::StatusOr<Ceilings> Stopwatch::MeasureCeilings() const {
  double read = INFINITY;
  for (const int rounds : {1, 4, 16}) {
    BLASD_ASSIGN_OR_RETURN(
        const double seconds,
        Time([&] { return hip::Check(EnqueueRead(data(), size_, rounds, stream()), "reading"); }));
    read = std::min(read, seconds);
  }
  BLASD_ASSIGN_OR_RETURN(const double copy, Time([&] { return Restore(); }));
  return Ceilings{read / static_cast<double>(size_), copy / static_cast<double>(size_)};
}

}  // namespace blasd::bench
