// What one account may hold. The bounds on one graph are in blasd/limits.h.
#pragma once

#include <cstdint>
#include <optional>

namespace blasd::engine {

// Past any of them a request is refused at once, and nothing that the account holds is dropped.
struct AccountLimits {
  // Bytes of buffers, scratch and plans on the device. Left out: the whole pool.
  std::optional<int64_t> device_memory;
  // Bytes of requests being served, plans, queued jobs and results.
  int64_t host_memory = int64_t{4} << 30;
  // Bytes of operands and values that one job's nodes go through. It bounds how long a job can
  // hold a stream.
  int64_t work_per_job = int64_t{4} << 40;

  int64_t buffers = 1 << 20;
  int64_t prepared_graphs = 1 << 14;
  int64_t queued_jobs = 1 << 16;  // Accepted and not yet done.
  int64_t request_ids = 1 << 20;  // Remembered ones.

  // Whether its buffers may view the host program's memory. Only for a user in that program.
  bool views = false;
};

}  // namespace blasd::engine
