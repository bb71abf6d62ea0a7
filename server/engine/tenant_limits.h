// What each tenant may hold. The bounds on one graph are in blasd/limits.h.
#pragma once

#include <cstdint>
#include <optional>

namespace blasd::engine {

// Past any of them a request is refused at once, and nothing that the tenant holds is dropped.
struct TenantLimits {
  // Bytes of buffers, scratch and plans on the device. Left out: the whole pool.
  std::optional<int64_t> device_memory;
  // Bytes of requests being served, plans, queued jobs, results and names.
  int64_t host_memory = int64_t{4} << 30;
  // Bytes of operands and values that one job's nodes go through. It bounds how long a job can
  // hold a stream.
  int64_t work_per_job = int64_t{4} << 40;

  int64_t leases = 1 << 14;
  int64_t buffers = 1 << 20;
  int64_t prepared_graphs = 1 << 14;
  int64_t queued_jobs = 1 << 16;   // Accepted and not yet done.
  int64_t kept_results = 1 << 16;  // Of SubmitJob, until they are released.
  int64_t request_ids = 1 << 20;   // Remembered ones.
  // Streams, transfers and waits. Each has a thread of its own, so none can hold another up.
  int64_t waiting_calls = 1 << 12;
};

}  // namespace blasd::engine
