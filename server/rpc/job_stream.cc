#include "server/rpc/job_stream.h"

#include <string>
#include <vector>

#include "blasd/error.h"
#include "blasd/limits.h"
#include "proto/wire/local_message.h"
#include "server/rpc/answer_writer.h"
#include "server/rpc/poller.h"

namespace blasd::server {
namespace {

absl::Status CheckCount(const v1::StreamJobsRequest& request) {
  const int64_t most = request.stop_on_failure() ? 1 : kMaxJobsPerMessage;
  if (request.jobs_size() >= 1 && request.jobs_size() <= most) return absl::OkStatus();
  return FailAt(
      request.jobs_size() > kMaxJobsPerMessage ? Error::kInvalidSize : Error::kInvalidValue, "jobs",
      " has ", request.jobs_size(), " entries; a message takes from 1 to ", kMaxJobsPerMessage,
      ", or just 1 with stop_on_failure");
}

// Accepts the jobs in one stream's messages.
class JobAcceptor {
 public:
  JobAcceptor(const Call& call, ReadWriteStream& stream) : call_(call), answers_(call, stream) {}

  // An error ends the stream.
  absl::Status AcceptMessage(const grpc::ByteBuffer& bytes) {
    const wire::LocalMessage<v1::StreamJobsRequest> request;
    const absl::StatusOr<engine::Charge> memory = Parse(call_.tenant, bytes, *request);
    if (ErrorOf(memory.status()) == Error::kInvalidValue) return memory.status();
    if (!memory.ok()) ParseOutline(bytes, *request);
    BLASD_RETURN_IF_ERROR(CheckCount(*request));
    AcceptJobs(*request, stopped_ ? Skipped() : memory.status());
    return absl::OkStatus();
  }

 private:
  void AcceptJobs(const v1::StreamJobsRequest& request, const absl::Status& refusal) {
    const auto lease = refusal.ok() ? call_.tenant.FindLease(request.lease_id()) : refusal;
    for (const v1::StreamedJob& job : request.jobs()) {
      const JobOrRefusal& submitted =
          jobs_.emplace_back(Accept(call_, lease, job.job(), job.request_ids()));
      if (submitted.ok()) tickets_.push_back(submitted->job->ticket);
    }
    const bool waits = request.awaited() || request.stop_on_failure();
    // It also pays to wait briefly for a batch of jobs, whose data then stays in this core's cache.
    call_.service.engine.Dispatch(tickets_, /*caller_waits=*/waits || jobs_.size() > 1);
    if (request.stop_on_failure() && !Succeeds(jobs_.front())) stopped_ = true;
    answers_.Answer(jobs_, waits);
    jobs_.clear();
    tickets_.clear();
  }

  // Waits for the job.
  bool Succeeds(const JobOrRefusal& submitted) const {
    return submitted.ok() && submitted->job->Wait([this] { return call_.IsAbandoned(); }).ok() &&
           submitted->job->outcome.status.ok();
  }

  const Call& call_;
  AnswerWriter answers_;
  bool stopped_ = false;
  std::vector<JobOrRefusal> jobs_;
  std::vector<engine::Ticket> tickets_;
};

}  // namespace

absl::Status ServeJobStream(const Call& call, ReadWriteStream& stream) {
  JobAcceptor acceptor(call, stream);
  // The call may never end, so a certificate that was good at its start is checked at each message.
  const MutualTls* const tls = call.service.tls;
  const std::string certificate =
      tls != nullptr ? CertificateOf(call.context.auth_context().get()) : "";
  for (grpc::ByteBuffer bytes;;) {
    call.poller.YieldSockets();
    if (!call.queue.Read(stream, bytes, /*soon=*/true)) return absl::OkStatus();
    if (!certificate.empty() && !tls->Admits(certificate)) {
      call.context.TryCancel();
      return absl::CancelledError("the caller's certificate is no longer valid");
    }
    BLASD_RETURN_IF_ERROR(acceptor.AcceptMessage(bytes));
  }
}

}  // namespace blasd::server
