#include "engine/backend/hip/run_stream.h"

#include <utility>

#include "blasd/error.h"
#include "engine/memory/out_of_memory.h"

namespace blasd::engine::hip {
namespace {

// A small run ends by setting a flag in host memory. After a fault the flag is never set, so the
// driver is asked too; but asking slows the threads that are launching, so that waits this long.
constexpr std::chrono::microseconds kAskDriverAfter(100);

}  // namespace

RunStream::RunStream(Parts parts, const LaunchOptions& options)
    : memory_(std::move(parts.memory)),
      table_(memory_, 0, kMaxTableBytes),
      started_(std::move(parts.started)),
      ended_(std::move(parts.ended)),
      released_(std::move(parts.released)),
      for_large_(std::move(parts.for_large), options, table_.on_device(),
                 Launcher::TimingEvents{started_.get(), ended_.get()}),
      for_small_(std::move(parts.for_small), options, table_.on_device(),
                 Launcher::CopyKernels{table_.on_host()}) {}

absl::StatusOr<std::unique_ptr<RunStream>> RunStream::Create(const LaunchOptions& options) {
  Parts parts;
  BLASD_ASSIGN_OR_RETURN(parts.memory, TableMemory::Create(kMaxTableBytes));
  BLASD_ASSIGN_OR_RETURN(parts.started, NewEvent());
  BLASD_ASSIGN_OR_RETURN(parts.ended, NewEvent());
  if (!options.card.flag_ends_run) {
    BLASD_ASSIGN_OR_RETURN(parts.released, NewEvent(hipEventDisableTiming));
  }
  BLASD_ASSIGN_OR_RETURN(parts.for_large, NewStream(Priority::kLow));
  BLASD_ASSIGN_OR_RETURN(parts.for_small, NewStream(Priority::kHigh));
  return std::unique_ptr<RunStream>(new RunStream(std::move(parts), options));
}

absl::Status RunStream::Enqueue(const RunGroup& group) {
  BLASD_RETURN_IF_ERROR(table_.Fill(group.runs));
  const Run& first = group.runs.front();
  const std::vector<kernels::Launch>& launches = first.program->launches;
  const Launcher::Shape shape = {
      first.slice ? std::vector{launches[first.slice->launch]} : launches, table_.rows(),
      group.in_order};
  BLASD_ASSIGN_OR_RETURN(const Launcher::Prepared prepared, launcher().Prepare(shape));
  cache_hit_ = prepared.cache_hit;
  launched_ = Clock::now();
  if (small_) {
    BLASD_RETURN_IF_ERROR(launcher().Launch(shape, prepared));
    if (released_ == nullptr) return absl::OkStatus();
    return Check(hipEventRecord(released_.get(), launcher().stream()), "recording an event");
  }

  BLASD_RETURN_IF_ERROR(table_.CopyIn(launcher().stream()));
  BLASD_RETURN_IF_ERROR(launcher().Launch(shape, prepared));
  return table_.CopyOut(launcher().stream());
}

void RunStream::Begin(const RunGroup& group) {
  small_ = group.runs.front().program->small && !group.runs.front().slice;
  status_ = Enqueue(group);
}

absl::StatusOr<RunResults> RunStream::Collect() const {
  float milliseconds = std::chrono::duration<float, std::milli>(Clock::now() - launched_).count();
  if (!small_) {
    BLASD_RETURN_IF_ERROR(
        Check(hipEventElapsedTime(&milliseconds, started_.get(), ended_.get()), "timing a job"));
  }
  BLASD_ASSIGN_OR_RETURN(RunResults results, UnlessOutOfMemory(NoMemoryForResults, [&] {
                           return absl::StatusOr<RunResults>(table_.Results());
                         }));
  for (RunResult& result : results) {
    result.graph_cache_hit = cache_hit_;
    result.device_seconds = milliseconds * 1e-3 / static_cast<double>(results.size());
  }
  return results;
}

std::optional<absl::StatusOr<RunResults>> RunStream::Poll() {
  if (small_ && released_ == nullptr && status_.ok()) {
    if (table_.IsDelivered()) return Collect();
    if (Clock::now() - launched_ < kAskDriverAfter) return std::nullopt;
  }
  // Even after an error, what was queued before it must drain.
  const hipError_t state = hipStreamQuery(launcher().stream());
  if (state == hipErrorNotReady) return std::nullopt;
  if (state != hipSuccess) static_cast<void>(hipStreamSynchronize(launcher().stream()));
  // An error in queuing that fails only these runs must not hide a fault of the device.
  if (state != hipSuccess && !IsDeviceFault(status_)) status_ = Check(state, "running a job");
  if (!status_.ok()) return status_;
  if (small_ && !table_.IsDelivered()) {
    return DeviceFault("the GPU ended a job without running its kernels");
  }
  return Collect();
}

}  // namespace blasd::engine::hip
