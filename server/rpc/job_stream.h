// The handler of StreamJobs.
#pragma once

#include "absl/status/status.h"
#include "server/rpc/call.h"
#include "server/rpc/job_stream_call.h"

namespace blasd::server {

// Blocks its thread until the call ends.
absl::Status ServeJobStream(const Call& call, JobStreamCall& stream);

}  // namespace blasd::server
