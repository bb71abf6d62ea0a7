// The live leases, and the ending of those that are not renewed.
#pragma once

#include <cstdint>
#include <memory>
#include <thread>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/synchronization/notification.h"
#include "absl/time/time.h"
#include "server/engine/lease.h"

namespace blasd::server {

inline constexpr size_t kMaxLeases = 1 << 16;

// Thread-safe. A thread of its own ends a lease soon after `timeout` has passed without a renewal.
class LeaseTable {
 public:
  LeaseTable(BufferStore& store, Scheduler& scheduler, absl::Duration timeout);
  ~LeaseTable();

  absl::Duration timeout() const { return timeout_; }

  absl::StatusOr<std::shared_ptr<Lease>> Create() ABSL_LOCKS_EXCLUDED(mutex_);
  // Also renews it.
  absl::StatusOr<std::shared_ptr<Lease>> Find(uint64_t id) const ABSL_LOCKS_EXCLUDED(mutex_);
  // Frees what it holds, and cancels its queued jobs.
  absl::Status Close(uint64_t id) ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  void CloseLapsed() ABSL_LOCKS_EXCLUDED(mutex_);
  void KeepClosingLapsed();
  void End(Lease& lease);

  BufferStore& store_;
  Scheduler& scheduler_;
  const absl::Duration timeout_;

  mutable absl::Mutex mutex_;
  absl::flat_hash_map<uint64_t, std::shared_ptr<Lease>> leases_ ABSL_GUARDED_BY(mutex_);

  absl::Notification stopping_;
  std::thread reaper_;
};

}  // namespace blasd::server
