// Queues runs on the host program's own streams.
#pragma once

#include <array>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "engine/backend/direct_runner.h"
#include "engine/backend/hip/captured_tables.h"
#include "engine/backend/hip/card.h"
#include "engine/backend/hip/runtime.h"
#include "engine/backend/hip/table.h"

namespace blasd::engine::hip {

// Kernels are launched one by one, since a HIP graph belongs to one stream. Any number of runs can
// be in flight, so each takes a table from a ring, and an event says when that is free again. A
// caller waits for the device only when the ring is full, which takes about 2,000 small runs.
//
// The ring is allocated by the first run, and a thread is started by the first RunAndReport. The
// destructor waits for the runs in flight.
class CallerRuns final : public DirectRunner {
 public:
  CallerRuns(int device, const Card& card)
      : device_(device), processors_(card.processors), flag_ends_run_(card.flag_ends_run) {}
  ~CallerRuns() override;

  absl::Status CheckMemory(std::span<const std::byte> bytes) override;
  absl::StatusOr<RunResult> RunAndWait(const Run& run, CallerStream stream, Keep keep) override;
  absl::Status RunAndForget(const Run& run, CallerStream stream, Keep keep) override;
  absl::Status RunAndReport(const Run& run, CallerStream stream, bool after_others,
                            Done done) override;
  absl::StatusOr<bool> IsCaptured(CallerStream stream) override;
  absl::Status Capture(const Run& run, CallerStream stream, Keep keep) override;
  absl::Status AwaitStream(CallerStream stream) override;
  absl::Status AwaitDevice() override;

 private:
  // Who looks at a run next. Only they may use it without the lock.
  enum class Stage : uint8_t {
    kWithCaller,  // The thread that queues it, or waits for it.
    kWatched,     // The watcher.
    kForgotten,   // Whoever next needs the ring.
    kEnded,
  };

  // An event that takes the time is slower, so only a run that is reported has those.
  struct Events {
    OwnedEvent started;  // Null unless they take the time.
    OwnedEvent ended;
  };

  struct QueuedRun {
    int64_t begin;  // Of its table, in the ring.
    int64_t end;
    Table table;
    Events events;
    hipStream_t stream;
    Keep keep;
    Done done;
    Stage stage = Stage::kWithCaller;
    // Runs that are reported count from 1. It waits for all of those up to `follows`.
    int64_t number = 0;
    int64_t follows = 0;
  };

  using Lock = std::unique_lock<std::mutex>;

  // Gives a run that is kWithCaller. It has a filled table, and nothing is queued yet.
  absl::StatusOr<QueuedRun*> Reserve(const Run& run, CallerStream stream, bool timed);
  absl::StatusOr<Events> TakeEvents(bool timed);
  std::optional<int64_t> FindRoom(int64_t bytes) const;
  // Queues the copy of a filled table, and the run's kernels.
  absl::Status LaunchKernels(const Run& run, const Table& table, hipStream_t stream) const;
  absl::Status Launch(const Run& run, QueuedRun& queued, bool fetches) const;
  absl::Status FollowReportedRuns(QueuedRun& queued);
  absl::Status AwaitEnd(const QueuedRun& queued) const;
  // Gives `status`. After an error it waits for what was queued, and ends the run.
  absl::Status HandOver(QueuedRun& queued, Stage stage, absl::Status status);
  // Frees the tables at the start of the ring whose runs have ended. It may unlock for a moment.
  void Reclaim(Lock& lock);
  void Watch();
  // Reports the watched runs that have ended. False if there were none.
  bool ReportEnded(Lock& lock);

  const int device_;
  const int processors_;
  const bool flag_ends_run_;
  CapturedTables captured_;

  std::mutex mutex_;
  std::condition_variable wake_watcher_;
  std::optional<TableMemory> ring_;
  std::deque<QueuedRun> runs_;                       // In the ring's order.
  std::array<std::vector<Events>, 2> spare_events_;  // Untimed, and timed.
  int64_t reported_ = 0;                             // Ever.
  int64_t watched_ = 0;                              // Now.
  bool stopping_ = false;
  std::thread watcher_;
};

}  // namespace blasd::engine::hip
