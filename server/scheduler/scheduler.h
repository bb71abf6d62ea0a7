// Decides when each job and transfer may touch its buffers, and on which stream a job runs.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/container/btree_set.h"
#include "absl/container/node_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "server/backend/backend.h"
#include "server/memory/pool.h"
#include "server/scheduler/access_queue.h"

namespace blasd::server {

// Jobs accepted and not yet done, over all clients.
inline constexpr int64_t kMaxQueuedJobs = int64_t{1} << 16;

// Tells a blocked call that its caller has gone. gRPC can only be asked, so a wait asks this often.
using Abandoned = absl::FunctionRef<bool()>;
inline constexpr absl::Duration kAbandonedPollPeriod = absl::Milliseconds(100);

struct Claim {
  AccessQueue* queue = nullptr;
  bool writes = false;
};

struct Work {
  uint64_t owner = 0;         // For CancelAll.
  std::vector<Claim> claims;  // At most one for each queue.
  Run run;                    // Without its scratch.
  // Taken from the pool only when the run starts, so a deep queue costs no device memory.
  int64_t scratch_bytes = 0;
  // It must keep alive all that `claims` and `run` point to. They are not used once it is called.
  Backend::DoneCallback done;
};

// Work that shares a buffer goes in the order accepted, unless both only read it. Other work
// overlaps, oldest first. Thread-safe; callbacks are called with no lock held.
class Scheduler {
 public:
  // `on_fault` is called once, at the first device fault.
  Scheduler(Backend& backend, Pool& pool, std::function<void(const absl::Status&)> on_fault);
  // Stops. No call may be in progress.
  ~Scheduler();

  // Queues `work` without waiting for the device. After OK its `done` runs exactly once, on any
  // thread, perhaps before this returns; after an error it never runs. A run whose scratch does not
  // fit waits for the runs in flight, and then fails with MEMORY_ERROR.
  absl::StatusOr<Ticket> Submit(Work work) ABSL_LOCKS_EXCLUDED(mutex_);

  // Blocks until it is the turn of `claim`, and calls `transfer` during that turn.
  absl::Status WithAccess(Claim claim, Abandoned abandoned,
                          absl::FunctionRef<absl::Status()> transfer) ABSL_LOCKS_EXCLUDED(mutex_);

  enum class Stage : uint8_t { kQueued, kRunning, kEnded };
  Stage StageOf(Ticket ticket) const ABSL_LOCKS_EXCLUDED(mutex_);

  // Ends work that is still queued, with CANCELLED. Gives the stage that the work was in.
  Stage Cancel(Ticket ticket) ABSL_LOCKS_EXCLUDED(mutex_);
  void CancelAll(uint64_t owner) ABSL_LOCKS_EXCLUDED(mutex_);

  // Returns `status`, which came from the back end. If it is a device fault, then all work that has
  // not ended, and all later work, fails with it.
  absl::Status Observe(absl::Status status) ABSL_LOCKS_EXCLUDED(mutex_);

  // Ends queued and later work with UNAVAILABLE, and waits for the runs in flight.
  void Stop() ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  struct Entry {
    Work work;                // A transfer has only claims.
    int64_t claims_left = 0;  // Not yet granted.
    bool running = false;
    Block scratch;

    bool is_transfer() const { return !work.done; }
  };

  // What was decided under the lock, to be carried out once it is released.
  struct Steps;

  Ticket Enqueue(Work work) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Backend::DoneCallback Remove(Ticket ticket) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void EndQueued(absl::FunctionRef<bool(const Work&)> chosen, const absl::Status& status,
                 Steps& steps) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void NoteFault(const absl::Status& status, Steps& steps) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Dispatch(Steps& steps) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Stage StageOfLocked(Ticket ticket) const ABSL_SHARED_LOCKS_REQUIRED(mutex_);

  // Calls `change` under the lock, then starts and ends whatever that made due.
  void Update(absl::FunctionRef<void(Steps&)> change) ABSL_LOCKS_EXCLUDED(mutex_);
  void Complete(Ticket ticket, int stream, absl::StatusOr<RunResult> result)
      ABSL_LOCKS_EXCLUDED(mutex_);

  Backend& backend_;
  Pool& pool_;
  const std::function<void(const absl::Status&)> on_fault_;

  mutable absl::Mutex mutex_;
  absl::node_hash_map<Ticket, Entry> entries_ ABSL_GUARDED_BY(mutex_);
  absl::btree_set<Ticket> ready_ ABSL_GUARDED_BY(mutex_);  // Runs that wait only for a stream.
  std::vector<int> free_streams_ ABSL_GUARDED_BY(mutex_);
  Ticket last_ticket_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t unanswered_ ABSL_GUARDED_BY(mutex_) = 0;  // Runs whose `done` has not returned.
  absl::Status refusal_ ABSL_GUARDED_BY(mutex_);    // Why no work is accepted any more.
  bool faulted_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace blasd::server
