// What an account holds now, against its limits.
#pragma once

#include <algorithm>
#include <cstdint>

#include "engine/account/limits.h"
#include "engine/memory/quota.h"

namespace blasd::engine {

struct Quotas {
  using enum Quota::Kind;

  Quotas(const AccountLimits& limits, int64_t pool_bytes, const char* holder)
      : device_memory(kMemory, "bytes of device memory",
                      std::min(limits.device_memory.value_or(pool_bytes), pool_bytes), holder),
        host_memory(kMemory, "bytes of host memory", limits.host_memory, holder),
        buffers(kMemory, "buffers", limits.buffers, holder),
        prepared_graphs(kMemory, "prepared graphs", limits.prepared_graphs, holder),
        queued_jobs(kCount, "jobs in its queue", limits.queued_jobs, holder),
        request_ids(kCount, "request ids that are not settled", limits.request_ids, holder) {}

  Quota device_memory;
  Quota host_memory;
  Quota buffers;
  Quota prepared_graphs;
  Quota queued_jobs;
  Quota request_ids;
};

}  // namespace blasd::engine
