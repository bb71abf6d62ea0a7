#include "engine/backend/hip/caller_runs.h"

#include <algorithm>
#include <chrono>
#include <ranges>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "blasd/error.h"
#include "blasd/interrupt.h"
#include "engine/backend/hip/kernel_nodes.h"

namespace blasd::engine::hip {
namespace {

constexpr int64_t kRingBytes = int64_t{8} << 20;
// CopyInKernel moves at least this much.
constexpr int64_t kRingUnitBytes = int64_t{kernels::kBlockThreads} * kernels::kPacketBytes;
// A larger table goes by the copy engine, which takes longer to start than a kernel does.
constexpr int64_t kMaxKernelCopyBytes = 16 << 10;

// Paces a thread that waits for the device. A sleep can overshoot by 100 us, so it only yields
// until the wait is long enough not to notice that.
class Backoff {
 public:
  std::chrono::steady_clock::duration waited() const {
    return std::chrono::steady_clock::now() - start_;
  }

  void Pause() const {
    if (waited() < std::chrono::milliseconds(10)) return std::this_thread::yield();
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }

  // The same, unless the thread is interrupted.
  absl::Status PauseOrStop() {
    Pause();
    if (absl::FromChrono(waited()) < next_question_) return absl::OkStatus();
    next_question_ = absl::FromChrono(waited()) + kInterruptPollPeriod;
    return InterruptRequested() ? Interrupted() : absl::OkStatus();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  absl::Duration next_question_ = kInterruptPollPeriod;
};

int64_t RoomForTable(const Run& run) {
  return (Table::BytesFor(run) / kRingUnitBytes + 1) * kRingUnitBytes;
}

absl::StatusOr<bool> IsBeingCaptured(hipStream_t stream) {
  hipStreamCaptureStatus capture = hipStreamCaptureStatusNone;
  const hipError_t error = hipStreamIsCapturing(stream, &capture);
  if (error == hipErrorStreamCaptureImplicit) {
    ForgetLastError();
    return Fail(Error::kInvalidValue,
                "the default stream cannot be used while one that it waits for is being captured");
  }
  BLASD_RETURN_IF_ERROR(Check(error, "looking at a stream"));
  if (capture == hipStreamCaptureStatusNone) return false;
  if (capture == hipStreamCaptureStatusActive) return true;
  return Fail(Error::kInvalidValue, "the stream is being captured, and that has already failed");
}

// For work that someone waits for. A graph would only run it later.
absl::Status CheckStream(hipStream_t stream) {
  BLASD_ASSIGN_OR_RETURN(const bool is_captured, IsBeingCaptured(stream));
  if (!is_captured) return absl::OkStatus();
  return Fail(Error::kInvalidValue,
              "the stream is being captured into a graph, which cannot hold a call that waits");
}

}  // namespace

CallerRuns::~CallerRuns() {
  {
    const Lock lock(mutex_);
    stopping_ = true;
  }
  wake_watcher_.notify_one();
  if (watcher_.joinable()) watcher_.join();
  if (!runs_.empty()) AwaitDevice().IgnoreError();
}

absl::Status CallerRuns::CheckMemory(std::span<const std::byte> bytes) {
  if (bytes.empty()) return absl::OkStatus();
  const DeviceScope scope(device_);
  for (const std::byte* address : {&bytes.front(), &bytes.back()}) {
    hipPointerAttribute_t memory{};
    const hipError_t error = hipPointerGetAttributes(&memory, address);
    if (error == hipErrorInvalidValue) {  // AMD's answer for memory that it does not know.
      ForgetLastError();
    } else {
      BLASD_RETURN_IF_ERROR(Check(error, "looking at an address"));
    }
    if (error != hipSuccess || memory.devicePointer != address || memory.device < 0) {
      return Fail(Error::kInvalidPointer, "the ", address == bytes.data() ? "start" : "end",
                  " of the memory to view is not a GPU's; the host's needs a client of the CPU");
    }
    if (memory.device != device_) {
      return Fail(Error::kInvalidPointer, "the memory to view is on gpu:", memory.device,
                  ", and the client is on gpu:", device_);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<RunResult> CallerRuns::RunAndWait(const Run& run, CallerStream stream, Keep keep) {
  const DeviceScope scope(device_);
  BLASD_ASSIGN_OR_RETURN(QueuedRun* const queued, Reserve(run, stream, /*timed=*/false));
  queued->keep = std::move(keep);
  const auto start = std::chrono::steady_clock::now();
  absl::Status status = Launch(run, *queued, /*fetches=*/true);
  if (status.ok()) status = AwaitEnd(*queued);
  if (IsInterrupted(status)) {
    HandOver(*queued, Stage::kForgotten, absl::OkStatus()).IgnoreError();
    return status;
  }
  if (!status.ok()) return HandOver(*queued, Stage::kEnded, status);
  RunResult result = std::move(queued->table.Results().front());
  result.device_seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  HandOver(*queued, Stage::kEnded, status).IgnoreError();
  return result;
}

absl::Status CallerRuns::RunAndForget(const Run& run, CallerStream stream, Keep keep) {
  const DeviceScope scope(device_);
  BLASD_ASSIGN_OR_RETURN(QueuedRun* const queued, Reserve(run, stream, /*timed=*/false));
  queued->keep = std::move(keep);
  const absl::Status launched = Launch(run, *queued, /*fetches=*/false);
  captured_.Reclaim();
  return HandOver(*queued, Stage::kForgotten, launched);
}

absl::StatusOr<bool> CallerRuns::IsCaptured(CallerStream stream) {
  const DeviceScope scope(device_);
  return IsBeingCaptured(static_cast<hipStream_t>(stream));
}

absl::Status CallerRuns::Capture(const Run& run, CallerStream stream, Keep keep) {
  const DeviceScope scope(device_);
  auto* const captured = static_cast<hipStream_t>(stream);
  BLASD_ASSIGN_OR_RETURN(Table table, captured_.Take(RoomForTable(run), captured, std::move(keep)));
  BLASD_RETURN_IF_ERROR(table.Fill({&run, 1}));
  return LaunchKernels(run, table, captured);
}

absl::Status CallerRuns::RunAndReport(const Run& run, CallerStream stream, bool after_others,
                                      Done done) {
  const DeviceScope scope(device_);
  BLASD_ASSIGN_OR_RETURN(QueuedRun* const queued, Reserve(run, stream, /*timed=*/true));
  queued->done = std::move(done);
  absl::Status status = after_others ? FollowReportedRuns(*queued) : absl::OkStatus();
  if (status.ok()) {
    status = Check(hipEventRecord(queued->events.started.get(), queued->stream), "timing a job");
  }
  if (status.ok()) status = Launch(run, *queued, /*fetches=*/true);
  return HandOver(*queued, Stage::kWatched, status);
}

absl::Status CallerRuns::AwaitStream(CallerStream stream) {
  const DeviceScope scope(device_);
  BLASD_RETURN_IF_ERROR(CheckStream(static_cast<hipStream_t>(stream)));
  for (Backoff backoff;;) {
    const hipError_t state = hipStreamQuery(static_cast<hipStream_t>(stream));
    if (state != hipErrorNotReady) return Check(state, "waiting for a stream");
    BLASD_RETURN_IF_ERROR(backoff.PauseOrStop());
  }
}

absl::Status CallerRuns::AwaitDevice() {
  const DeviceScope scope(device_);
  absl::Status status = Check(hipDeviceSynchronize(), "waiting for its work");
  Lock lock(mutex_);
  Reclaim(lock);
  return status;
}

absl::StatusOr<CallerRuns::QueuedRun*> CallerRuns::Reserve(const Run& run, CallerStream stream,
                                                           bool timed) {
  BLASD_RETURN_IF_ERROR(CheckStream(static_cast<hipStream_t>(stream)));
  const int64_t bytes = RoomForTable(run);
  Lock lock(mutex_);
  if (!ring_) {
    BLASD_ASSIGN_OR_RETURN(ring_, TableMemory::Create(kRingBytes));
  }
  std::optional<int64_t> begin;
  for (Backoff backoff; Reclaim(lock), !(begin = FindRoom(bytes)); lock.lock()) {
    lock.unlock();
    BLASD_RETURN_IF_ERROR(backoff.PauseOrStop());
  }
  BLASD_ASSIGN_OR_RETURN(Events events, TakeEvents(timed));
  QueuedRun& queued =
      runs_.emplace_back(QueuedRun{*begin, *begin + bytes, Table(*ring_, *begin, bytes),
                                   std::move(events), static_cast<hipStream_t>(stream)});
  lock.unlock();
  const absl::Status filled = queued.table.Fill({&run, 1});
  if (!filled.ok()) return HandOver(queued, Stage::kEnded, filled);
  return &queued;
}

absl::StatusOr<CallerRuns::Events> CallerRuns::TakeEvents(bool timed) {
  Events events;
  if (std::vector<Events>& spare = spare_events_[timed ? 1 : 0]; !spare.empty()) {
    events = std::move(spare.back());
    spare.pop_back();
    return events;
  }
  if (timed) {
    BLASD_ASSIGN_OR_RETURN(events.started, NewEvent());
  }
  BLASD_ASSIGN_OR_RETURN(events.ended, NewEvent(timed ? hipEventDefault : hipEventDisableTiming));
  return events;
}

std::optional<int64_t> CallerRuns::FindRoom(int64_t bytes) const {
  static_assert(2 * kMaxTableBytes <= kRingBytes);
  if (runs_.empty()) return 0;
  const int64_t first = runs_.front().begin;
  const int64_t last = runs_.back().end;
  if (last + bytes <= (first < last ? kRingBytes : first)) return last;
  if (first < last && bytes <= first) return 0;
  return std::nullopt;
}

absl::Status CallerRuns::LaunchKernels(const Run& run, const Table& table,
                                       hipStream_t stream) const {
  const auto launch = [&](const auto& kernel) { return LaunchKernel(kernel, stream); };
  BLASD_RETURN_IF_ERROR(RoomForTable(run) <= kMaxKernelCopyBytes
                            ? WithCopyKernel(kernels::CopyInKernel(), table.on_host(), 1, launch)
                            : table.CopyIn(stream));
  return ForEachKernel(run.program->launches, table.on_device(), 1, processors_, launch);
}

absl::Status CallerRuns::Launch(const Run& run, QueuedRun& queued, bool fetches) const {
  const Table& table = queued.table;
  const auto launch = [&](const auto& kernel) { return LaunchKernel(kernel, queued.stream); };
  BLASD_RETURN_IF_ERROR(LaunchKernels(run, table, queued.stream));
  if (fetches) {
    BLASD_RETURN_IF_ERROR(
        run.program->reply_bytes <= kernels::kMaxSmallReplyBytes
            ? WithCopyKernel(kernels::CopyOutKernel(), table.on_device(), 1, launch)
            : table.CopyOut(queued.stream));
  }
  return Check(hipEventRecord(queued.events.ended.get(), queued.stream), "recording an event");
}

// Equal handles can be different streams, as each thread's default one is, so none is skipped. One
// wait covers all the runs that the awaited one follows.
absl::Status CallerRuns::FollowReportedRuns(QueuedRun& queued) {
  const Lock lock(mutex_);
  queued.follows = reported_;
  int64_t covered = 0;
  for (const QueuedRun& other : std::views::reverse(runs_)) {
    if (other.stage != Stage::kWatched || other.number <= covered) continue;
    BLASD_RETURN_IF_ERROR(
        Check(hipStreamWaitEvent(queued.stream, other.events.ended.get(), 0), "ordering a job"));
    covered = std::max(covered, other.follows);
  }
  return absl::OkStatus();
}

// A kernel's flag comes sooner than the event, but only the event tells of a fault.
absl::Status CallerRuns::AwaitEnd(const QueuedRun& queued) const {
  Backoff backoff;
  for (auto next_query = backoff.waited(); !flag_ends_run_ || !queued.table.IsDelivered();) {
    if (backoff.waited() < next_query) continue;
    next_query = backoff.waited() + std::chrono::microseconds(20);
    const hipError_t state = hipEventQuery(queued.events.ended.get());
    if (state != hipErrorNotReady) return Check(state, "running a job");
    if (next_query > std::chrono::milliseconds(10)) BLASD_RETURN_IF_ERROR(backoff.PauseOrStop());
  }
  return absl::OkStatus();
}

absl::Status CallerRuns::HandOver(QueuedRun& queued, Stage stage, absl::Status status) {
  if (!status.ok()) {
    static_cast<void>(hipStreamSynchronize(queued.stream));
    ForgetLastError();
    stage = Stage::kEnded;
  }
  if (stage == Stage::kEnded) queued.keep.reset();
  const Lock lock(mutex_);
  queued.stage = stage;
  if (stage != Stage::kWatched) return status;
  queued.number = ++reported_;
  if (!watcher_.joinable()) watcher_ = std::thread(&CallerRuns::Watch, this);
  if (watched_++ == 0) wake_watcher_.notify_one();
  return status;
}

void CallerRuns::Reclaim(Lock& lock) {
  absl::InlinedVector<Keep, 2> unused;
  for (; !runs_.empty(); runs_.pop_front()) {
    QueuedRun& oldest = runs_.front();
    const bool has_ended = oldest.stage == Stage::kEnded ||
                           (oldest.stage == Stage::kForgotten &&
                            hipEventQuery(oldest.events.ended.get()) != hipErrorNotReady);
    if (!has_ended) break;
    if (oldest.keep != nullptr) unused.push_back(std::move(oldest.keep));
    spare_events_[oldest.events.started != nullptr ? 1 : 0].push_back(std::move(oldest.events));
  }
  if (unused.empty()) return;
  lock.unlock();  // Freeing memory can wait for the device.
  unused.clear();
  lock.lock();
}

void CallerRuns::Watch() {
  static_cast<void>(hipSetDevice(device_));
  Lock lock(mutex_);
  while (wake_watcher_.wait(lock, [this] { return stopping_ || watched_ > 0; }), watched_ > 0) {
    for (const Backoff backoff; !ReportEnded(lock); lock.lock()) {
      lock.unlock();
      backoff.Pause();
    }
  }
}

bool CallerRuns::ReportEnded(Lock& lock) {
  absl::InlinedVector<hipStream_t, 4> busy;
  std::vector<std::pair<Done, absl::StatusOr<RunResult>>> reports;
  for (QueuedRun& queued : runs_) {
    if (queued.stage != Stage::kWatched || std::ranges::count(busy, queued.stream) > 0) continue;
    float milliseconds = 0;
    hipError_t state = hipEventQuery(queued.events.ended.get());
    if (state == hipErrorNotReady) {
      busy.push_back(queued.stream);
      continue;
    }
    if (state == hipSuccess) {
      state = hipEventElapsedTime(&milliseconds, queued.events.started.get(),
                                  queued.events.ended.get());
    }
    auto& [done, result] = reports.emplace_back(std::move(queued.done), RunResult());
    if (state == hipSuccess) {
      result = std::move(queued.table.Results().front());
      result->device_seconds = milliseconds * 1e-3;
    } else {
      result = Check(state, "running a job");
    }
    queued.stage = Stage::kEnded;
    --watched_;
  }
  if (reports.empty()) return false;
  lock.unlock();
  for (auto& [done, result] : reports) std::exchange(done, nullptr)(std::move(result));
  lock.lock();
  return true;
}

}  // namespace blasd::engine::hip
