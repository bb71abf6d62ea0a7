// The gRPC side of a Connection, for the files that make calls.
#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>

#include <array>
#include <mutex>
#include <variant>

#include "absl/status/status.h"
#include "absl/time/clock.h"
#include "blasd/error.h"
#include "blasd/v1/service.grpc.pb.h"
#include "client_cpp/src/connection.h"
#include "proto/wire/graph.h"
#include "proto/wire/result.h"

namespace blasd {

using Stub = v1::BlasService::Stub;

// For calls that a working daemon answers at once.
constexpr absl::Duration kShortCallTimeout = absl::Seconds(10);

template <typename Service, typename Request, typename Response>
absl::StatusOr<Response> Call(
    Service& stub, grpc::Status (Service::*method)(grpc::ClientContext*, const Request&, Response*),
    const Request& request, absl::Duration timeout = absl::InfiniteDuration()) {
  grpc::ClientContext context;
  context.set_deadline(absl::ToChronoTime(absl::Now() + timeout));
  Response response;
  BLASD_RETURN_IF_ERROR(wire::FromGrpc((stub.*method)(&context, request, &response)));
  return response;
}

template <typename Request>
Request NewRequest(uint64_t lease_id) {
  Request request;
  request.set_lease_id(lease_id);
  return request;
}

// The connections for transfers, so that a job's messages do not queue behind them. Each is opened
// when first used. Thread-safe.
class TransferChannels {
 public:
  explicit TransferChannels(ChannelOpener open) : open_(std::move(open)) {}

  std::shared_ptr<grpc::Channel> Get(int stream) {
    std::call_once(opened_[stream], [&] { channels_[stream] = open_(); });
    return channels_[stream];
  }

 private:
  ChannelOpener open_;
  std::array<std::once_flag, kMaxStreams> opened_;
  std::array<std::shared_ptr<grpc::Channel>, kMaxStreams> channels_;
};

struct Connection::Stubs {
  explicit Stubs(const ChannelOpener& open_channel)
      : channel(open_channel()), calls(channel), transfers(open_channel) {}

  std::shared_ptr<grpc::Channel> channel;
  Stub calls;
  TransferChannels transfers;
};

// gRPC's own answer to an oversized request would read as a full queue, and would end a stream.
inline absl::Status CheckSize(const google::protobuf::Message& request) {
  const size_t bytes = request.ByteSizeLong();
  if (bytes <= wire::kMaxRequestBytes) return absl::OkStatus();
  return Fail(Error::kInvalidSize, "the request has ", bytes, " bytes; the limit is ",
              wire::kMaxRequestBytes);
}

inline void AddSettled(const Connection& connection,
                       google::protobuf::RepeatedPtrField<std::string>& ids) {
  for (std::string& id : connection.request_ids().TakeSettled()) ids.Add(std::move(id));
}

// Fills any message that carries a job, but for its lease.
template <typename Request>
absl::Status SetJob(const Connection& connection, const JobRequest& job, const SentJob& sent,
                    Request& request) {
  if (!sent.generated) BLASD_RETURN_IF_ERROR(wire::CheckName(sent.id));
  request.mutable_request_ids()->set_id(sent.id);
  v1::Job& message = *request.mutable_job();
  if (const auto* whole = std::get_if<GraphJob>(&job)) {
    BLASD_RETURN_IF_ERROR(
        wire::Encode(whole->graph, whole->options.check, *message.mutable_graph()));
  } else {
    const auto& run = std::get<PreparedJob>(job);
    BLASD_RETURN_IF_ERROR(wire::Encode(run.graph_id, run.bindings, *message.mutable_prepared()));
  }
  AddSettled(connection, *request.mutable_request_ids()->mutable_settled());
  return absl::OkStatus();
}

}  // namespace blasd
