// What a tenant holds now, against its limits.
#pragma once

#include <algorithm>
#include <cstdint>

#include "engine/memory/quota.h"
#include "server/engine/tenant_limits.h"

namespace blasd::engine {

struct Quotas {
  using enum Quota::Kind;

  Quotas(const TenantLimits& limits, int64_t pool_bytes)
      : device_memory(kMemory, "bytes of device memory",
                      std::min(limits.device_memory.value_or(pool_bytes), pool_bytes)),
        host_memory(kMemory, "bytes of host memory", limits.host_memory),
        buffers(kMemory, "buffers", limits.buffers),
        prepared_graphs(kMemory, "prepared graphs", limits.prepared_graphs),
        leases(kPlaces, "leases", limits.leases),
        queued_jobs(kPlaces, "jobs in its queue", limits.queued_jobs),
        kept_results(kPlaces, "results that are not released", limits.kept_results),
        request_ids(kPlaces, "request ids that are not settled", limits.request_ids),
        waiting_calls(kPlaces, "streams, transfers and waits", limits.waiting_calls) {}

  Quota device_memory;
  Quota host_memory;
  Quota buffers;
  Quota prepared_graphs;
  Quota leases;
  Quota queued_jobs;
  Quota kept_results;
  Quota request_ids;
  Quota waiting_calls;
};

}  // namespace blasd::engine
