// All that one tenant has in the daemon. Every handle, name and request id is looked up here, so
// no tenant can reach another's.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "engine/scheduler/scheduler.h"
#include "server/engine/buffer_store.h"
#include "server/engine/lease.h"
#include "server/engine/plan_cache.h"
#include "server/engine/quotas.h"
#include "server/engine/request_ledger.h"

namespace blasd::engine {

// Thread-safe.
class Tenant {
 public:
  // Since the daemon started.
  struct Counts {
    std::atomic<int64_t> jobs_finished = 0;
    std::atomic<int64_t> passes = 0;
    std::atomic<int64_t> plan_cache_hits = 0;
    std::atomic<int64_t> graph_cache_hits = 0;
  };

  Tenant(Backend& backend, Pool& pool, Scheduler& scheduler, const TenantLimits& limits);

  Quotas& quotas() { return quotas_; }
  Share& share() { return share_; }
  BufferStore& buffers() { return buffers_; }
  PlanCache& plans() { return plans_; }
  RequestLedger& requests() { return requests_; }
  Counts& counts() { return counts_; }

  // Empties the plan cache rather than fail.
  absl::StatusOr<Charge> TakeHostMemory(size_t bytes);

  absl::StatusOr<std::shared_ptr<Lease>> CreateLease() ABSL_LOCKS_EXCLUDED(mutex_);
  // Also renews it.
  absl::StatusOr<std::shared_ptr<Lease>> FindLease(uint64_t id) ABSL_LOCKS_EXCLUDED(mutex_);
  // Frees what it holds, and cancels its queued jobs, but for those that a named buffer needs.
  absl::Status CloseLease(uint64_t id) ABSL_LOCKS_EXCLUDED(mutex_);

  // Notes that at least `step` has passed since the last call, and closes the leases that have not
  // been renewed for `timeout`. Gives their number.
  int AgeLeases(absl::Duration step, absl::Duration timeout) ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  struct LiveLease {
    std::shared_ptr<Lease> lease;
    Charge place;
    absl::Duration idle;  // It has been idle for at least this long when it is next aged.
  };

  void End(Lease& lease);

  Scheduler& scheduler_;
  // Each may hold parts of those above it.
  Quotas quotas_;
  Share share_;
  BufferStore buffers_;
  PlanCache plans_;
  RequestLedger requests_;
  Counts counts_;

  absl::Mutex mutex_;
  absl::flat_hash_map<uint64_t, LiveLease> leases_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace blasd::engine
