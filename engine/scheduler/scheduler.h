// Decides when each job and transfer may touch its buffers, and on which stream a job runs.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/container/btree_set.h"
#include "absl/container/node_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "engine/backend/direct_runner.h"
#include "engine/memory/pool.h"
#include "engine/memory/quota.h"
#include "engine/scheduler/access_queue.h"
#include "engine/scheduler/fair_queue.h"
#include "engine/scheduler/slices.h"

namespace blasd::engine {

// Large runs are bound by memory, so more at once would gain nothing, and would leave no stream
// for the small ones.
inline constexpr int kMaxLargeRuns = 2;

// Says whether the client of a blocked call has gone. A wait asks it once in each period.
using Abandoned = absl::FunctionRef<bool()>;
inline constexpr absl::Duration kAbandonedPollPeriod = absl::Milliseconds(100);

// Has a task run soon, on a thread that no other work is waiting for.
using Background = std::function<void(std::function<void()>)>;

// What the scheduler keeps for one account. It must outlive the account's work.
class AccountQueue {
 public:
  // Its scratch is charged to `memory`.
  explicit AccountQueue(Quota& memory) : memory_(memory) {}

 private:
  friend class Scheduler;
  Quota& memory_;
  // For each Scheduler::Length. They take turns as accounts do.
  std::array<FairQueue::ReadyJobs, 3> ready_;
  int scratch_holders_ = 0;
};

struct Work {
  using Done = std::function<void(absl::StatusOr<RunResult>)>;

  AccountQueue* account = nullptr;
  uint64_t owner = 0;             // For CancelAll.
  std::span<const Claim> claims;  // A queue that is written appears once.
  Run run;                        // Without its scratch.
  // Taken from the pool only when the run starts, so a deep queue costs no device memory.
  int64_t scratch_bytes = 0;
  std::unique_ptr<Slices> slices;  // Null unless it is a long run.
  // If set, it is queued there before Dispatch returns, and takes none of the back end's streams.
  std::optional<CallerStream> callers_stream;
  // All that `claims` and `run` point to must live until it is called, and is not used after that.
  Done done;
};

// Work that shares a buffer goes in the order accepted, unless both only read it. Other work
// overlaps, and accounts take turns. An account's small jobs share a launch if their kernels are
// the same, and they are either all ready or wait only for each other. A long run keeps its buffers
// and its scratch, but gives up its stream after each slice. Thread-safe; callbacks are called with
// no lock held.
class Scheduler {
 public:
  // `on_fault` is called once, at the first device fault. Where the pool has to grow for a job's
  // scratch, that happens `in_background`, or without it on the thread that would start the job.
  Scheduler(Backend& backend, Pool& pool, std::function<void(const absl::Status&)> on_fault,
            Background in_background = nullptr);
  // Calls Stop. No call may be in progress.
  ~Scheduler();

  // Gives `work` its place in the order. It calls nothing, so the caller may hold locks, and must
  // then dispatch the ticket without waiting for anything. After OK `done` runs exactly once, on
  // any thread; after an error it never runs. A run whose scratch does not fit waits for the
  // scratch in use, and then fails with MEMORY_ERROR. ABORTED if a writer has joined one of the
  // queues in `expected` since its version.
  absl::StatusOr<Ticket> Enqueue(Work work, std::span<const ExpectedVersion> expected = {})
      ABSL_LOCKS_EXCLUDED(mutex_);
  // No job starts until it is dispatched; jobs dispatched in one call can share a launch. It does
  // not wait for the device, except that with `caller_waits` small jobs may finish on this thread.
  // Work for a caller's stream waits here for earlier work on its buffers that is on no such
  // stream; an InterruptScope then cancels it.
  void Dispatch(std::span<const Ticket> tickets, bool caller_waits = false)
      ABSL_LOCKS_EXCLUDED(mutex_);

  // A transfer's access to its buffer. Any thread that holds no lock may end it, by destroying it.
  class Turn {
   public:
    Turn(Turn&& other) = default;
    ~Turn();

    // Whether other work is waiting for it to end.
    bool IsAwaited() const;

   private:
    friend Scheduler;
    explicit Turn(Scheduler& scheduler) : scheduler_(scheduler) {}

    Scheduler& scheduler_;
    std::unique_ptr<std::vector<Claim>> claims_;  // Null once it has been moved from.
    Ticket ticket_ = 0;
  };

  // Blocks until it is the turn of `claims`, whose queues must outlive the turn.
  absl::StatusOr<Turn> AwaitTurn(std::vector<Claim> claims, Abandoned abandoned)
      ABSL_LOCKS_EXCLUDED(mutex_);

  // Makes later writers of a buffer wait until AllowWrites, unless one has come since `version`:
  // that gives false, and changes nothing. `on_write` is called for each writer that comes. It runs
  // under the scheduler's lock, so it must not block, or call the engine.
  bool HoldWrites(AccessQueue& queue, uint64_t version, std::function<void()> on_write)
      ABSL_LOCKS_EXCLUDED(mutex_);
  void AllowWrites(AccessQueue& queue) ABSL_LOCKS_EXCLUDED(mutex_);
  // Ends the writers that are being held with `refusal`. Later ones are held too.
  void RefuseWrites(AccessQueue& queue, const absl::Status& refusal) ABSL_LOCKS_EXCLUDED(mutex_);

  // Refuses later writers of a buffer with ABORTED, until Reinstate. It is ABORTED itself if one
  // has come since `version`.
  absl::Status Retire(AccessQueue& queue, uint64_t version) ABSL_LOCKS_EXCLUDED(mutex_);
  void Reinstate(AccessQueue& queue) ABSL_LOCKS_EXCLUDED(mutex_);

  enum class Stage : uint8_t { kQueued, kRunning, kEnded };
  Stage StageOf(Ticket ticket) const ABSL_LOCKS_EXCLUDED(mutex_);

  struct Load {
    int64_t queued;
    int64_t running;
  };
  Load load() const ABSL_LOCKS_EXCLUDED(mutex_);

  // Ends work that is still queued, with CANCELLED. Gives the stage that the work was in.
  Stage Cancel(Ticket ticket) ABSL_LOCKS_EXCLUDED(mutex_);
  // The same for all the work of `owner`, except what is needed to give a buffer that outlives its
  // owner the right content. Its long runs that write no buffer end too, after their current slice.
  void CancelAll(const AccountQueue& account, uint64_t owner) ABSL_LOCKS_EXCLUDED(mutex_);

  // Returns `status`, which came from the back end. If it is a device fault, then all work that has
  // not ended, and all later work, fails with it.
  absl::Status Observe(absl::Status status) ABSL_LOCKS_EXCLUDED(mutex_);
  // The first device fault, or OK.
  absl::Status fault() const ABSL_LOCKS_EXCLUDED(mutex_);

  // Refuses later jobs, and waits for the others until `deadline`, when it ends those still queued.
  // Both get UNAVAILABLE, as do long runs that write no buffer. False if some are still running.
  // Transfers go on.
  bool Drain(absl::Time deadline) ABSL_LOCKS_EXCLUDED(mutex_);
  // Ends queued and later work with UNAVAILABLE, and waits for the runs in flight.
  void Stop() ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  enum class Length : uint8_t { kSmall, kLarge, kLong };

  struct Entry {
    Work work;                // A transfer has only claims.
    int64_t claims_left = 0;  // Not yet granted.
    bool dispatched = false;
    bool running = false;  // Also between a long run's slices.
    bool on_stream = false;
    bool requesting_scratch = false;
    std::optional<uint64_t> lacked_scratch_at;  // `scratch_returns_` when there was no room.
    Allocation scratch;
    absl::Status refusal;  // For a transfer that RefuseWrites has ended, or a run cut short.

    bool is_transfer() const { return !work.done; }
    bool is_queued_job() const { return !running && !is_transfer(); }
    Length length() const {
      if (work.slices != nullptr) return Length::kLong;
      return work.run.program->small ? Length::kSmall : Length::kLarge;
    }
    FairQueue::ReadyJobs& ready_jobs() const {
      return work.account->ready_[static_cast<size_t>(length())];
    }
  };

  // Scratch that the pool could not give at once. The job keeps its place, and takes no stream.
  struct ScratchRequest {
    Ticket ticket;
    AccountQueue* account;
    Length length;
    int64_t bytes;
    uint64_t returns_before;
  };

  struct Actions;

  Ticket Add(Work work) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void QueueIfReady(Ticket ticket, const Entry& entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Grant(Ticket ticket) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);  // One of its claims.
  Work::Done Remove(Ticket ticket) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::vector<Ticket> QueuedJobs() const ABSL_SHARED_LOCKS_REQUIRED(mutex_);  // Newest first.
  void EndQueued(const absl::Status& status, Actions& actions)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void NoteFault(const absl::Status& status, Actions& actions)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Stage StageOfLocked(Ticket ticket) const ABSL_SHARED_LOCKS_REQUIRED(mutex_);
  bool IsIdle() const ABSL_SHARED_LOCKS_REQUIRED(mutex_) { return unanswered_ == 0; }
  FairQueue& QueueOf(const Entry& entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return entry.length() == Length::kSmall ? small_queue_ : large_queue_;
  }

  // In scratch.cc.
  bool MayTakeScratch(const Entry& entry) const ABSL_SHARED_LOCKS_REQUIRED(mutex_);
  bool TakeScratchAtOnce(Entry& entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void KeepScratch(Entry& entry, Allocation scratch) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void ReturnScratch(Entry& entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void CountScratchHolder(AccountQueue& account, Length length, int change)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool IsScratchHeld() const ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return brief_scratch_holders_ + long_scratch_holders_ > 0;
  }
  void RequestScratch(Ticket ticket, Entry& entry, Actions& actions)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Serve(const ScratchRequest& request, std::span<const Ticket> awaited)
      ABSL_LOCKS_EXCLUDED(mutex_);

  // In streams.cc.
  void MarkRunning(Entry& entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool MayQueueOnCallersStream(Ticket ticket) const ABSL_SHARED_LOCKS_REQUIRED(mutex_);
  void QueueOnCallersStream(Ticket ticket) ABSL_LOCKS_EXCLUDED(mutex_);
  void AddToGroup(Ticket ticket, Entry& entry, int stream, RunGroup& group)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool TryToAdd(Ticket ticket, int stream, RunGroup& group) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void AddSuccessors(Ticket first, int stream, RunGroup& group)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void TryToStart(Ticket ticket, Actions& actions) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void StartWhatIsDue(Actions& actions) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Calls `change` under the lock, then starts and ends whatever that made due.
  void Update(absl::FunctionRef<void(Actions&)> change) ABSL_LOCKS_EXCLUDED(mutex_);
  void Complete(int stream, absl::StatusOr<RunResults> results) ABSL_LOCKS_EXCLUDED(mutex_);
  void EndSlice(Ticket ticket, Entry& entry, RunResult result, Actions& actions)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Ends the chosen long runs that have started, with `status`, once they are off their streams.
  void CutShort(absl::FunctionRef<bool(const Work&)> is_chosen, const absl::Status& status,
                Actions& actions) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Backend& backend_;
  Pool& pool_;
  const std::function<void(const absl::Status&)> on_fault_;
  const Background in_background_;

  mutable absl::Mutex mutex_;
  absl::node_hash_map<Ticket, Entry> entries_ ABSL_GUARDED_BY(mutex_);
  FairQueue small_queue_ ABSL_GUARDED_BY(mutex_);
  FairQueue large_queue_ ABSL_GUARDED_BY(mutex_);  // Also for long runs.
  std::vector<int> free_streams_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::vector<Ticket>> on_stream_ ABSL_GUARDED_BY(mutex_);
  // How many entries are for callers' streams, and which of those are not on theirs yet.
  size_t for_callers_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::btree_set<Ticket> not_yet_with_callers_ ABSL_GUARDED_BY(mutex_);
  Ticket last_ticket_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t queued_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t running_ ABSL_GUARDED_BY(mutex_) = 0;  // Apart from those on callers' streams.
  // Runs whose `done` has not returned, and scratch requests that are being served.
  int64_t unanswered_ ABSL_GUARDED_BY(mutex_) = 0;
  int brief_scratch_holders_ ABSL_GUARDED_BY(mutex_) = 0;  // Small and large runs.
  int long_scratch_holders_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t scratch_returns_ ABSL_GUARDED_BY(mutex_) = 0;
  // A run found the pool full. None takes scratch until all is back but that of long runs.
  bool scratch_is_short_ ABSL_GUARDED_BY(mutex_) = false;
  bool small_goes_first_ ABSL_GUARDED_BY(mutex_) = false;
  bool draining_ ABSL_GUARDED_BY(mutex_) = false;
  absl::Status refusal_ ABSL_GUARDED_BY(mutex_);  // Why no work is accepted any more.
  bool faulted_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace blasd::engine
