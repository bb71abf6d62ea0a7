// What the daemon holds for a job, and for a prepared graph.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "absl/synchronization/notification.h"
#include "blasd/graph_spec.h"
#include "blasd/outcome.h"
#include "server/engine/buffer_store.h"
#include "server/engine/plan_cache.h"
#include "server/graph/validate.h"
#include "server/scheduler/scheduler.h"

namespace blasd::server {

enum class JobState : uint8_t { kQueued, kRunning, kDone };

struct AcceptedJob {
  // Blocks until the job is done.
  absl::Status Wait(Abandoned abandoned) const {
    while (!done.WaitForNotificationWithTimeout(kAbandonedPollPeriod)) {
      if (abandoned()) return absl::CancelledError("the wait was cancelled; the job goes on");
    }
    return absl::OkStatus();
  }

  Ticket ticket = 0;
  int64_t result_bytes = 0;  // About what `outcome` takes on the host.

  absl::Notification done;  // Guards the fields below.
  Outcome outcome;
  // The large outputs. They join the lease only when the outcome is delivered, so a result that
  // nobody collects leaves no buffer behind.
  std::vector<std::shared_ptr<DeviceBuffer>> overflow;
};

struct Prepared {
  ValidJob valid;
  std::shared_ptr<const PlannedGraph> planned;
  GraphSpec logged;  // Empty unless calls are logged.
};

}  // namespace blasd::server
