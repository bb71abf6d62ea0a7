// All that one user of an engine holds. Every handle and request id is looked up in an account, so
// no account can reach another's, and each has limits of its own.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "engine/account/quotas.h"
#include "engine/buffers/buffer_store.h"
#include "engine/jobs/plan_cache.h"
#include "engine/jobs/request_ledger.h"
#include "engine/scheduler/scheduler.h"

namespace blasd::engine {

// Made by Engine::OpenAccount. Thread-safe.
class Account {
 public:
  // Since it was opened.
  struct Counts {
    std::atomic<int64_t> jobs_finished = 0;
    std::atomic<int64_t> passes = 0;
    std::atomic<int64_t> plan_cache_hits = 0;
    std::atomic<int64_t> graph_cache_hits = 0;
  };

  Account(Backend& backend, Pool& pool, Scheduler& scheduler, const AccountLimits& limits,
          const char* holder)
      : work_per_job_(limits.work_per_job),
        quotas_(limits, pool.limit(), holder),
        queue_(quotas_.device_memory),
        buffers_(backend, pool, scheduler, quotas_, limits.views),
        requests_(quotas_) {}

  int64_t work_per_job() const { return work_per_job_; }
  Quotas& quotas() { return quotas_; }
  AccountQueue& queue() { return queue_; }
  BufferStore& buffers() { return buffers_; }
  PlanCache& plans() { return plans_; }
  RequestLedger& requests() { return requests_; }
  Counts& counts() { return counts_; }

  // Empties the plan cache rather than fail.
  absl::StatusOr<Charge> TakeHostMemory(size_t bytes) {
    const auto amount = static_cast<int64_t>(bytes);
    if (auto charge = quotas_.host_memory.Take(amount); charge.ok()) return charge;
    plans_.Clear();
    return quotas_.host_memory.Take(amount);
  }

 private:
  const int64_t work_per_job_;
  // Each may hold parts of those above it.
  Quotas quotas_;
  AccountQueue queue_;
  BufferStore buffers_;
  PlanCache plans_;
  RequestLedger requests_;
  Counts counts_;
};

}  // namespace blasd::engine
