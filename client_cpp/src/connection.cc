#include "client_cpp/src/connection.h"

#include <grpcpp/client_context.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/support/channel_arguments.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "blasd/limits.h"
#include "client_cpp/src/stubs.h"
#include "grpc/health/v1/health.grpc.pb.h"
#include "proto/wire/result.h"
#include "proto/wire/runtime.h"

namespace blasd {
namespace {

using Stub = v1::BlasService::Stub;

// For calls that a working daemon answers at once.
constexpr absl::Duration kPromptly = absl::Seconds(10);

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
Request Under(uint64_t lease_id) {
  Request request;
  request.set_lease_id(lease_id);
  return request;
}

template <typename Request>
Request AboutJob(uint64_t lease_id, uint64_t job_id) {
  auto request = Under<Request>(lease_id);
  request.set_job_id(job_id);
  return request;
}

template <typename Request>
absl::StatusOr<Request> AboutGraph(uint64_t lease_id, const GraphJob& job) {
  auto request = Under<Request>(lease_id);
  BLASD_RETURN_IF_ERROR(wire::Encode(job.graph, job.options.check, *request.mutable_graph()));
  BLASD_RETURN_IF_ERROR(CheckSize(request));
  return request;
}

v1::BufferRange RangeOf(uint64_t lease_id, const Elements& elements) {
  auto range = Under<v1::BufferRange>(lease_id);
  range.set_buffer_id(elements.buffer);
  range.set_offset(elements.offset);
  range.set_length(elements.length);
  return range;
}

}  // namespace

absl::StatusOr<int64_t> CountElements(DType type, size_t bytes) {
  if (bytes % SizeOf(type) == 0) return static_cast<int64_t>(bytes / SizeOf(type));
  return Fail(Error::kInvalidSize, bytes, " bytes are not a whole number of ", Name(type),
              " elements");
}

ChunkSource SourceOf(std::span<const std::byte> bytes) {
  return [bytes](std::span<std::byte> chunk) mutable {
    std::memcpy(chunk.data(), bytes.data(), chunk.size());
    bytes = bytes.subspan(chunk.size());
    return absl::OkStatus();
  };
}

std::shared_ptr<grpc::Channel> OpenChannel(const std::string& path) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // gRPC reads its target as a URI, where two slashes would start a host's name.
  std::string escaped = absl::StrReplaceAll(path, {{"%", "%25"}, {"?", "%3F"}, {"#", "%23"}});
  while (escaped.starts_with("//")) escaped.erase(0, 1);
  return grpc::CreateCustomChannel("unix:" + escaped, grpc::InsecureChannelCredentials(),
                                   arguments);
}

absl::Status CheckServing(const std::shared_ptr<grpc::Channel>& channel, absl::Duration timeout) {
  namespace health = grpc::health::v1;
  health::Health::Stub stub(channel);
  BLASD_ASSIGN_OR_RETURN(const auto response, Call(stub, &health::Health::Stub::Check,
                                                   health::HealthCheckRequest(), timeout));
  if (response.status() == health::HealthCheckResponse::SERVING) return absl::OkStatus();
  return absl::UnavailableError(absl::StrCat(
      "the daemon is ", health::HealthCheckResponse::ServingStatus_Name(response.status())));
}

absl::StatusOr<std::shared_ptr<Connection>> Connection::Open(
    const std::shared_ptr<grpc::Channel>& calls, const std::shared_ptr<grpc::Channel>& bulk) {
  wire::KeepGrpcRunning();
  auto stubs = std::make_unique<Stubs>(Stubs{.calls = Stub(calls), .bulk = Stub(bulk)});
  const auto lease = Call(stubs->calls, &Stub::CreateLease, v1::CreateLeaseRequest(), kPromptly);
  if (absl::IsDeadlineExceeded(lease.status())) {
    return absl::UnavailableError(
        absl::StrCat("the daemon did not answer within ", absl::FormatDuration(kPromptly)));
  }
  BLASD_RETURN_IF_ERROR(lease.status());
  return std::make_shared<Connection>(std::move(stubs), lease->lease_id(),
                                      absl::Seconds(lease->timeout_seconds()));
}

Connection::Connection(std::unique_ptr<Stubs> stubs, uint64_t lease_id,
                       absl::Duration lease_timeout)
    : stubs_(std::move(stubs)),
      lease_id_(lease_id),
      // At this pace the lease outlasts one lost renewal.
      renewer_(&Connection::KeepRenewing, this, lease_timeout / 3) {}

Connection::~Connection() {
  closing_.Notify();
  renewer_.join();
  Call(stubs_->calls, &Stub::CloseLease, Under<v1::CloseLeaseRequest>(lease_id_), kPromptly)
      .IgnoreError();
}

void Connection::KeepRenewing(absl::Duration period) const {
  while (!closing_.WaitForNotificationWithTimeout(period)) {
    // If the lease is lost, the user's next call says so.
    Call(stubs_->calls, &Stub::RenewLease, Under<v1::RenewLeaseRequest>(lease_id_), kPromptly)
        .IgnoreError();
  }
}

absl::StatusOr<BufferId> Connection::CreateBuffer(DType type, int64_t length,
                                                  bool await_upload) const {
  auto request = Under<v1::CreateBufferRequest>(lease_id_);
  request.set_type(wire::Encode(type));
  request.set_length(length);
  request.set_await_upload(await_upload);
  BLASD_ASSIGN_OR_RETURN(const auto response, Call(stubs_->calls, &Stub::CreateBuffer, request));
  return response.buffer_id();
}

absl::Status Connection::Upload(const Elements& elements, const ChunkSource& source) const {
  grpc::ClientContext context;
  v1::UploadResponse response;
  const auto writer = stubs_->bulk.Upload(&context, &response);
  v1::UploadRequest request;
  *request.mutable_range() = RangeOf(lease_id_, elements);
  bool open = writer->Write(request);

  for (int64_t left = elements.length * SizeOf(elements.type); open && left > 0;
       left -= kChunkBytes) {
    std::string& chunk = *request.mutable_data();
    chunk.resize(std::min(left, kChunkBytes));
    if (absl::Status failure = source(std::as_writable_bytes(std::span(chunk))); !failure.ok()) {
      // Ending short makes the daemon undo the upload, and Finish waits until it has.
      writer->WritesDone();
      writer->Finish();
      return failure;
    }
    open = writer->Write(request);
  }
  writer->WritesDone();
  return wire::FromGrpc(writer->Finish());
}

absl::Status Connection::Download(const Elements& elements, const ChunkSink& sink) const {
  grpc::ClientContext context;
  v1::DownloadRequest request;
  *request.mutable_range() = RangeOf(lease_id_, elements);
  const auto reader = stubs_->bulk.Download(&context, request);

  int64_t left = elements.length;
  for (v1::DownloadResponse response; reader->Read(&response);) {
    const auto chunk = std::as_bytes(std::span(response.data()));
    const absl::StatusOr<int64_t> length = CountElements(elements.type, chunk.size());
    const bool expected = length.ok() && *length <= left;
    absl::Status taken =
        expected ? sink(chunk) : absl::DataLossError("the daemon sent more than was asked for");
    if (!taken.ok()) {
      context.TryCancel();
      reader->Finish();
      return taken;
    }
    left -= *length;
  }
  BLASD_RETURN_IF_ERROR(wire::FromGrpc(reader->Finish()));
  return left == 0 ? absl::OkStatus() : absl::DataLossError("the download ended early");
}

Outcome Connection::RunJob(const JobRequest& job) const {
  auto request = Under<v1::RunJobRequest>(lease_id_);
  if (absl::Status refusal = SetJob(job, request); !refusal.ok()) return {.status = refusal};
  auto response = Call(stubs_->calls, &Stub::RunJob, request);
  if (!response.ok()) return {.status = response.status()};
  return FetchOverflow(wire::Decode(std::move(*response->mutable_result())));
}

absl::StatusOr<uint64_t> Connection::SubmitJob(const JobRequest& job) const {
  auto request = Under<v1::SubmitJobRequest>(lease_id_);
  BLASD_RETURN_IF_ERROR(SetJob(job, request));
  BLASD_ASSIGN_OR_RETURN(const auto response, Call(stubs_->calls, &Stub::SubmitJob, request));
  return response.job_id();
}

absl::StatusOr<Outcome> Connection::WaitJob(uint64_t id, absl::Duration timeout) const {
  const auto request = AboutJob<v1::WaitJobRequest>(lease_id_, id);
  BLASD_ASSIGN_OR_RETURN(auto response, Call(stubs_->calls, &Stub::WaitJob, request, timeout));
  return FetchOverflow(wire::Decode(std::move(*response.mutable_result())));
}

absl::StatusOr<bool> Connection::IsJobDone(uint64_t id) const {
  const auto request = AboutJob<v1::PollJobRequest>(lease_id_, id);
  BLASD_ASSIGN_OR_RETURN(const auto response, Call(stubs_->calls, &Stub::PollJob, request));
  return response.state() == v1::JOB_STATE_DONE;
}

absl::StatusOr<bool> Connection::CancelJob(uint64_t id) const {
  const auto request = AboutJob<v1::CancelJobRequest>(lease_id_, id);
  BLASD_ASSIGN_OR_RETURN(const auto response, Call(stubs_->calls, &Stub::CancelJob, request));
  return response.cancelled();
}

Outcome Connection::FetchOverflow(Outcome outcome) const {
  for (Output& output : outcome.outputs) {
    const BufferId buffer = std::exchange(output.overflow, 0);
    if (buffer == 0) continue;
    output.data.reserve(output.count * SizeOf(output.type));
    outcome.status.Update(
        Download({buffer, output.type, 0, output.count}, [&](std::span<const std::byte> chunk) {
          output.data.append(reinterpret_cast<const char*>(chunk.data()), chunk.size());
          return absl::OkStatus();
        }));
    FreeBuffer(buffer);
  }
  if (!outcome.status.ok()) outcome.outputs.clear();
  return outcome;
}

absl::StatusOr<uint64_t> Connection::PrepareGraph(const GraphJob& job) const {
  BLASD_ASSIGN_OR_RETURN(const auto request, AboutGraph<v1::PrepareGraphRequest>(lease_id_, job));
  BLASD_ASSIGN_OR_RETURN(const auto response, Call(stubs_->calls, &Stub::PrepareGraph, request));
  return response.graph_id();
}

absl::StatusOr<Explanation> Connection::ExplainGraph(const GraphJob& job) const {
  BLASD_ASSIGN_OR_RETURN(const auto request, AboutGraph<v1::ExplainGraphRequest>(lease_id_, job));
  BLASD_ASSIGN_OR_RETURN(const auto response, Call(stubs_->calls, &Stub::ExplainGraph, request));
  return wire::Decode(response.explanation());
}

absl::StatusOr<DaemonInfo> Connection::GetInfo() const {
  BLASD_ASSIGN_OR_RETURN(const auto response,
                         Call(stubs_->calls, &Stub::GetInfo, v1::GetInfoRequest()));
  return wire::Decode(response);
}

void Connection::FreeBuffer(BufferId id) const {
  auto request = Under<v1::FreeBufferRequest>(lease_id_);
  request.set_buffer_id(id);
  Call(stubs_->calls, &Stub::FreeBuffer, request, kPromptly).IgnoreError();
}

void Connection::ReleaseJob(uint64_t id) const {
  const auto request = AboutJob<v1::ReleaseJobRequest>(lease_id_, id);
  Call(stubs_->calls, &Stub::ReleaseJob, request, kPromptly).IgnoreError();
}

void Connection::ReleaseGraph(uint64_t id) const {
  auto request = Under<v1::ReleaseGraphRequest>(lease_id_);
  request.set_graph_id(id);
  Call(stubs_->calls, &Stub::ReleaseGraph, request, kPromptly).IgnoreError();
}

}  // namespace blasd
