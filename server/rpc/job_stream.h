// The handler of StreamJobs.
#pragma once

#include "absl/status/status.h"
#include "server/rpc/call.h"

namespace blasd::server {

// Blocks its thread until the call ends.
absl::Status ServeJobStream(const Call& call, ReadWriteStream& stream);

}  // namespace blasd::server
