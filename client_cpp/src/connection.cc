#include "client_cpp/src/connection.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "client_cpp/src/stubs.h"
#include "client_cpp/src/transfers.h"
#include "proto/wire/runtime.h"

namespace blasd {
namespace {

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

}  // namespace

absl::StatusOr<std::shared_ptr<Connection>> Connection::Open(const ChannelOpener& open_channel) {
  wire::KeepGrpcRunning();
  auto stubs = std::make_unique<Stubs>(Stubs{
      .open_channel = open_channel, .calls = Stub(open_channel()), .bulk = Stub(open_channel())});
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

absl::Status Connection::NameBuffer(BufferId id, const std::string& name,
                                    const std::vector<int64_t>& shape) const {
  BLASD_RETURN_IF_ERROR(wire::CheckName(name));
  auto request = Under<v1::NameBufferRequest>(lease_id_);
  request.set_buffer_id(id);
  request.set_name(name);
  request.mutable_shape()->mutable_extents()->Add(shape.begin(), shape.end());
  return Call(stubs_->calls, &Stub::NameBuffer, request).status();
}

absl::StatusOr<NamedBuffer> Connection::OpenBuffer(const std::string& name) const {
  BLASD_RETURN_IF_ERROR(wire::CheckName(name));
  v1::OpenBufferRequest request;
  request.set_name(name);
  BLASD_ASSIGN_OR_RETURN(const auto response, Call(stubs_->calls, &Stub::OpenBuffer, request));
  return wire::Decode(response.buffer());
}

absl::StatusOr<std::vector<NamedBuffer>> Connection::ListBuffers() const {
  grpc::ClientContext context;
  const auto reader = stubs_->calls.ListBuffers(&context, v1::ListBuffersRequest());
  v1::ListBuffersResponse all;
  for (v1::ListBuffersResponse page; reader->Read(&page);) all.MergeFrom(page);
  BLASD_RETURN_IF_ERROR(wire::FromGrpc(reader->Finish()));
  std::vector<NamedBuffer> buffers;
  for (const v1::NamedBuffer& buffer : all.buffers()) {
    BLASD_ASSIGN_OR_RETURN(buffers.emplace_back(), wire::Decode(buffer));
  }
  return buffers;
}

absl::Status Connection::RemoveBuffer(const std::string& name) const {
  BLASD_RETURN_IF_ERROR(wire::CheckName(name));
  v1::RemoveBufferRequest request;
  request.set_name(name);
  return Call(stubs_->calls, &Stub::RemoveBuffer, request).status();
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
    outcome.status.Update(Download(
        *this, {buffer, output.type, 0, output.count}, [&](std::span<const std::byte> chunk) {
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
