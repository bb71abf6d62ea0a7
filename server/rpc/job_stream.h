// The handler of StreamJobs.
#pragma once

#include <grpcpp/support/sync_stream.h>

#include <cstddef>

#include "absl/status/status.h"
#include "server/rpc/call.h"

namespace blasd::server {

// Jobs on one stream that are accepted and not yet answered. Past it the stream is not read, so a
// client that does not read holds a bounded amount of the daemon's memory.
inline constexpr size_t kStreamWindow = 128;

using JobStreamCall = grpc::ServerReaderWriter<v1::StreamJobsResponse, grpc::ByteBuffer>;

// Blocks its thread until the call ends.
absl::Status ServeJobStream(const Call& call, JobStreamCall& stream);

}  // namespace blasd::server
