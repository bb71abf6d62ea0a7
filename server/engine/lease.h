// All that one client holds in the daemon.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <list>
#include <memory>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "server/engine/buffer_store.h"
#include "server/engine/job.h"

namespace blasd::server {

// What one lease may hold. Results are never dropped to make room: new jobs are refused instead.
inline constexpr size_t kMaxLeaseBuffers = 1 << 20;
inline constexpr size_t kMaxLeaseGraphs = 1 << 12;
inline constexpr size_t kMaxKeptJobs = 1 << 14;
inline constexpr int64_t kMaxKeptBytes = int64_t{256} << 20;

// Thread-safe. Once it has ended it holds nothing, and takes nothing: that is INVALID_HANDLE.
class Lease {
 public:
  using Clock = std::chrono::steady_clock;

  explicit Lease(BufferStore& store);

  uint64_t id() const { return id_; }
  Clock::time_point renewed() const { return renewed_; }
  void Renew() { renewed_ = Clock::now(); }

  // Publishes a buffer, and owns it from then on.
  absl::Status Adopt(std::shared_ptr<DeviceBuffer> buffer) ABSL_LOCKS_EXCLUDED(mutex_);
  absl::Status FreeBuffer(BufferId id) ABSL_LOCKS_EXCLUDED(mutex_);

  absl::StatusOr<uint64_t> KeepGraph(std::shared_ptr<const Prepared> graph)
      ABSL_LOCKS_EXCLUDED(mutex_);
  absl::StatusOr<std::shared_ptr<const Prepared>> FindGraph(uint64_t id) const
      ABSL_LOCKS_EXCLUDED(mutex_);
  absl::Status ReleaseGraph(uint64_t id) ABSL_LOCKS_EXCLUDED(mutex_);

  // Ask before submitting a job to be kept: by KeepJob it is too late to refuse it.
  absl::Status CheckRoomForJob() const ABSL_LOCKS_EXCLUDED(mutex_);
  absl::StatusOr<uint64_t> KeepJob(std::shared_ptr<AcceptedJob> job) ABSL_LOCKS_EXCLUDED(mutex_);
  absl::StatusOr<std::shared_ptr<AcceptedJob>> FindJob(uint64_t id) const
      ABSL_LOCKS_EXCLUDED(mutex_);
  absl::Status ReleaseJob(uint64_t id) ABSL_LOCKS_EXCLUDED(mutex_);

  // The outcome of a job that is done, whose overflow buffers the lease now adopts.
  const Outcome& Deliver(AcceptedJob& job) ABSL_LOCKS_EXCLUDED(mutex_);

  // Calls `transfer`. If the lease ends meanwhile, `interrupt` is called from another thread, so
  // that a client that has stalled cannot hold a buffer for ever. It must not block.
  absl::Status DuringTransfer(absl::FunctionRef<void()> interrupt,
                              absl::FunctionRef<absl::Status()> transfer)
      ABSL_LOCKS_EXCLUDED(mutex_);

  void End() ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  absl::Status CheckAlive() const ABSL_SHARED_LOCKS_REQUIRED(mutex_);
  void Own(std::shared_ptr<DeviceBuffer> buffer) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  BufferStore& store_;
  const uint64_t id_;
  std::atomic<Clock::time_point> renewed_ = Clock::now();

  mutable absl::Mutex mutex_;
  bool ended_ ABSL_GUARDED_BY(mutex_) = false;
  absl::flat_hash_set<BufferId> buffers_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<uint64_t, std::shared_ptr<const Prepared>> graphs_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<uint64_t, std::shared_ptr<AcceptedJob>> jobs_ ABSL_GUARDED_BY(mutex_);
  int64_t kept_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  std::list<absl::FunctionRef<void()>> interrupts_ ABSL_GUARDED_BY(mutex_);
};

// The refusal for a lease that does not exist, or no longer does.
absl::Status UnknownLease(uint64_t id);

}  // namespace blasd::server
