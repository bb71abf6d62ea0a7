#include "server/rpc/job_stream.h"

#include <vector>

#include "blasd/error.h"
#include "blasd/limits.h"
#include "proto/wire/local_message.h"
#include "server/rpc/answerer.h"

namespace blasd::server {
namespace {

absl::Status CheckCount(const v1::StreamJobsRequest& request) {
  const int64_t most = request.stop_on_failure() ? 1 : kMaxJobsPerMessage;
  if (request.jobs_size() >= 1 && request.jobs_size() <= most) return absl::OkStatus();
  return Fail(request.jobs_size() > kMaxJobsPerMessage ? Error::kInvalidSize : Error::kInvalidValue,
              "jobs has ", request.jobs_size(), " entries; a message takes from 1 to ",
              kMaxJobsPerMessage, ", or just 1 with stop_on_failure");
}

// Takes one stream's messages.
class Intake {
 public:
  Intake(const Call& call, JobStreamCall& stream) : call_(call), answerer_(call, stream) {}

  // An error ends the stream.
  absl::Status Take(const grpc::ByteBuffer& bytes) {
    const wire::LocalMessage<v1::StreamJobsRequest> request;
    const absl::StatusOr<engine::Charge> memory = Parse(call_.tenant, bytes, *request);
    if (ErrorOf(memory.status()) == Error::kInvalidValue) return memory.status();
    if (!memory.ok()) ParseOutline(bytes, *request);
    BLASD_RETURN_IF_ERROR(CheckCount(*request));
    TakeJobs(*request, stopped_ ? Skipped() : memory.status());
    return absl::OkStatus();
  }

 private:
  void TakeJobs(const v1::StreamJobsRequest& request, const absl::Status& refusal) {
    const auto lease = refusal.ok() ? call_.tenant.FindLease(request.lease_id()) : refusal;
    for (const v1::StreamedJob& job : request.jobs()) {
      const Taken& taken = taken_.emplace_back(Accept(call_, lease, job.job(), job.request_ids()));
      if (taken.ok()) tickets_.push_back(taken->job->ticket);
    }
    const bool waits = request.awaited() || request.stop_on_failure();
    // Several jobs are worth a moment's wait too: they then stay in this core's cache throughout.
    call_.engine.Dispatch(tickets_, /*attended=*/waits || taken_.size() > 1);
    if (request.stop_on_failure() && !Succeeds(taken_.front())) stopped_ = true;
    answerer_.Answer(taken_, waits);
    taken_.clear();
    tickets_.clear();
  }

  // Waits for the job.
  bool Succeeds(const Taken& taken) const {
    return taken.ok() && taken->job->Wait([this] { return call_.context.IsCancelled(); }).ok() &&
           taken->job->outcome.status.ok();
  }

  const Call& call_;
  Answerer answerer_;
  bool stopped_ = false;
  std::vector<Taken> taken_;
  std::vector<engine::Ticket> tickets_;
};

}  // namespace

absl::Status ServeJobStream(const Call& call, JobStreamCall& stream) {
  Intake intake(call, stream);
  for (grpc::ByteBuffer bytes; stream.Read(bytes);) BLASD_RETURN_IF_ERROR(intake.Take(bytes));
  return absl::OkStatus();
}

}  // namespace blasd::server
