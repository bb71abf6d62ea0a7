// The calls of a Connection that concern jobs. They outlast a lost connection.
#include <utility>

#include "client_cpp/src/connection.h"
#include "client_cpp/src/stubs.h"
#include "proto/wire/local_message.h"

namespace blasd {
namespace {

template <typename Request>
Request NewJobRequest(uint64_t lease_id, uint64_t job_id) {
  auto request = NewRequest<Request>(lease_id);
  request.set_job_id(job_id);
  return request;
}

template <typename Response>
absl::Status Store(absl::StatusOr<Response> answer, Response& response) {
  BLASD_ASSIGN_OR_RETURN(response, std::move(answer));
  return absl::OkStatus();
}

}  // namespace

template <typename Request, typename Response, typename Method>
absl::Status Connection::SendJob(const JobRequest& job, Method method, Response& response) const {
  BLASD_RETURN_IF_ERROR(CheckReachable());
  SentJob sent = request_ids_.Begin(RequestIdOf(job));
  const wire::LocalMessage<Request> request;
  request->set_lease_id(lease_id_);
  BLASD_RETURN_IF_ERROR(SetJob(*this, job, sent, *request));
  BLASD_RETURN_IF_ERROR(CheckSize(*request));
  const auto attempt = [&] { return Store(Call(stubs_->calls, method, *request), response); };

  absl::Status status = attempt();
  if (!IsLost(status)) {
    request_ids_.Answered(sent);
    return status;
  }
  while (IsLost(status)) {
    absl::Status may_repeat = AwaitDaemon();
    if (may_repeat.ok()) may_repeat = request_ids_.Repeat(sent);
    if (!may_repeat.ok()) return OutcomeUnknown(may_repeat);
    status = attempt();
  }
  // A refusal of the repeat says nothing of the first attempt.
  return status.ok() ? status : OutcomeUnknown(status);
}

Outcome Connection::RunJob(const JobRequest& job) const {
  v1::RunJobResponse response;
  const absl::Status status = SendJob<v1::RunJobRequest>(job, &Stub::RunJob, response);
  if (!status.ok()) return {.status = status};
  return FetchOverflow(wire::Decode(std::move(*response.mutable_result())));
}

absl::StatusOr<uint64_t> Connection::SubmitJob(const JobRequest& job) const {
  v1::SubmitJobResponse response;
  BLASD_RETURN_IF_ERROR(SendJob<v1::SubmitJobRequest>(job, &Stub::SubmitJob, response));
  return response.job_id();
}

absl::StatusOr<Outcome> Connection::WaitJob(uint64_t id, absl::Duration timeout) const {
  const absl::Time deadline = absl::Now() + timeout;
  const auto request = NewJobRequest<v1::WaitJobRequest>(lease_id_, id);
  v1::WaitJobResponse response;
  const absl::Status status = CallWithRetries(
      [&] {
        return Store(Call(stubs_->calls, &Stub::WaitJob, request, deadline - absl::Now()),
                     response);
      },
      deadline);
  if (status.ok()) return FetchOverflow(wire::Decode(std::move(*response.mutable_result())));
  const bool may_wait_again = absl::IsDeadlineExceeded(status) || absl::IsResourceExhausted(status);
  return may_wait_again ? status : OutcomeUnknown(status);
}

absl::StatusOr<bool> Connection::IsJobDone(uint64_t id) const {
  const auto request = NewJobRequest<v1::PollJobRequest>(lease_id_, id);
  v1::PollJobResponse response;
  BLASD_RETURN_IF_ERROR(CallWithRetries(
      [&] { return Store(Call(stubs_->calls, &Stub::PollJob, request), response); }));
  return response.state() == v1::JOB_STATE_DONE;
}

absl::StatusOr<bool> Connection::CancelJob(uint64_t id) const {
  const auto request = NewJobRequest<v1::CancelJobRequest>(lease_id_, id);
  v1::CancelJobResponse response;
  const absl::Status status = CallWithRetries(
      [&] { return Store(Call(stubs_->calls, &Stub::CancelJob, request), response); });
  if (!status.ok()) return OutcomeUnknown(status);
  return response.cancelled();
}

void Connection::ReleaseJob(uint64_t id) const {
  auto request = NewJobRequest<v1::ReleaseJobRequest>(lease_id_, id);
  AddSettled(*this, *request.mutable_settled_request_ids());
  Call(stubs_->calls, &Stub::ReleaseJob, request, kShortCallTimeout).IgnoreError();
}

Outcome Connection::FetchOverflow(Outcome outcome) const {
  bool overflowed = false;
  absl::Status fetched;
  for (Output& output : outcome.outputs) {
    const BufferId buffer = std::exchange(output.overflow, 0);
    if (buffer == 0) continue;
    overflowed = true;
    output.data.reserve(output.count * SizeOf(output.type));
    fetched.Update(CallWithRetries([&] {
      output.data.clear();
      return Download(
          {buffer, output.type, 0, output.count}, [&](std::span<const std::byte> chunk) {
            output.data.append(reinterpret_cast<const char*>(chunk.data()), chunk.size());
            return absl::OkStatus();
          });
    }));
    FreeBuffer(buffer);
  }
  // The daemon holds on to their memory until it hears that the job's id is settled.
  if (overflowed) Renew(kShortCallTimeout).IgnoreError();
  if (fetched.ok()) return outcome;
  return {.status = OutcomeUnknown(fetched)};
}

}  // namespace blasd
