// What each tenant may hold.
#pragma once

#include <cstdint>

#include "engine/account/limits.h"

namespace blasd::server {

// The limits of its account in the engine, and those on what only a daemon has.
struct TenantLimits : engine::AccountLimits {
  int64_t leases = 1 << 14;
  int64_t kept_results = 1 << 16;  // Of SubmitJob, until they are released.
  // Streams, transfers and waits. Each has a thread of its own, so none can hold another up.
  int64_t waiting_calls = 1 << 12;
};

}  // namespace blasd::server
