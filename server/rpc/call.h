// What every handler starts from.
#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/byte_buffer.h>

#include "absl/status/statusor.h"
#include "blasd/v1/service.grpc.pb.h"
#include "server/engine/engine.h"

namespace blasd::server {

struct Call {
  engine::Engine& engine;
  engine::Tenant& tenant;
  grpc::ServerContext& context;
};

// Parses `bytes`, once the tenant has been charged for the host memory that this can take. Hold the
// charge for as long as the request.
absl::StatusOr<engine::Charge> Parse(engine::Tenant& tenant, const grpc::ByteBuffer& bytes,
                                     google::protobuf::Message& request);

// Sets what tells how to refuse the jobs of a request that there is no room to parse: their number,
// and `stop_on_failure`.
void ParseOutline(const grpc::ByteBuffer& bytes, v1::StreamJobsRequest& request);

// Forgets these request ids.
void Settle(engine::Tenant& tenant, const google::protobuf::RepeatedPtrField<std::string>& ids);

struct Submitted {
  std::shared_ptr<engine::Lease> lease;
  std::shared_ptr<engine::AcceptedJob> job;
};

// What every way of sending a job comes down to. The job is yet to be dispatched.
absl::StatusOr<Submitted> Accept(const Call& call,
                                 const absl::StatusOr<std::shared_ptr<engine::Lease>>& lease,
                                 const v1::Job& job, const v1::RequestIds& ids);

// The same for a job that comes alone, which it also dispatches.
absl::StatusOr<Submitted> Submit(const Call& call, uint64_t lease_id, const v1::Job& job,
                                 const v1::RequestIds& ids, bool attended);

absl::StatusOr<engine::WholeGraph> Decode(const v1::Graph& graph);

// Waits for the job, and hands its outputs to the lease. An error is the call's, not the job's.
absl::Status AwaitResult(const Call& call, const Submitted& submitted, v1::JobResult& result);

}  // namespace blasd::server
