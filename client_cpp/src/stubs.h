// The gRPC side of a Connection, for the two files that make calls.
#pragma once

#include <variant>

#include "absl/status/status.h"
#include "blasd/error.h"
#include "blasd/v1/service.grpc.pb.h"
#include "client_cpp/src/connection.h"
#include "proto/wire/graph.h"

namespace blasd {

struct Connection::Stubs {
  v1::BlasService::Stub calls;
  v1::BlasService::Stub bulk;
};

// gRPC's own answer to an oversized request would read as a full queue, and would end a stream.
inline absl::Status CheckSize(const google::protobuf::Message& request) {
  const size_t bytes = request.ByteSizeLong();
  if (bytes <= wire::kMaxRequestBytes) return absl::OkStatus();
  return Fail(Error::kInvalidSize, "the request has ", bytes, " bytes; the limit is ",
              wire::kMaxRequestBytes);
}

// Fills the `job` of any request that has one.
template <typename Request>
absl::Status SetJob(const JobRequest& job, Request& request) {
  v1::Job& message = *request.mutable_job();
  if (const auto* whole = std::get_if<GraphJob>(&job)) {
    BLASD_RETURN_IF_ERROR(
        wire::Encode(whole->graph, whole->options.check, *message.mutable_graph()));
  } else {
    const auto& run = std::get<PreparedJob>(job);
    BLASD_RETURN_IF_ERROR(wire::Encode(run.graph_id, run.bindings, *message.mutable_prepared()));
  }
  return CheckSize(request);
}

}  // namespace blasd
