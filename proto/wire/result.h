// Converts replies between the contract's structs and their messages.
#pragma once

#include <grpcpp/support/status.h>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "blasd/daemon_info.h"
#include "blasd/explanation.h"
#include "blasd/named_buffer.h"
#include "blasd/outcome.h"
#include "blasd/v1/result.pb.h"
#include "blasd/v1/service.pb.h"

namespace blasd::wire {

// Shortens a long message, which gRPC would replace with an error of its own.
grpc::Status ToGrpc(const absl::Status& status);
absl::Status FromGrpc(const grpc::Status& status);

void Encode(const Outcome& outcome, v1::JobResult& message);
void Encode(const Explanation& explanation, v1::Explanation& message);
void Encode(const DaemonInfo& info, v1::GetInfoResponse& message);
void Encode(const NamedBuffer& buffer, v1::NamedBuffer& message);

// Takes the outputs' bytes from `message`. One that cannot be read gives an outcome that failed.
Outcome Decode(v1::JobResult&& message);
Explanation Decode(const v1::Explanation& message);
DaemonInfo Decode(const v1::GetInfoResponse& message);
absl::StatusOr<NamedBuffer> Decode(const v1::NamedBuffer& message);

}  // namespace blasd::wire
