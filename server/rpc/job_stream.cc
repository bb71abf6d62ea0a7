#include "server/rpc/job_stream.h"

#include <span>
#include <vector>

#include "blasd/error.h"
#include "blasd/limits.h"
#include "proto/wire/local_message.h"
#include "server/rpc/answerer.h"

namespace blasd::server {
namespace {

using Jobs = std::span<const v1::StreamedJob* const>;

// Takes one stream's messages.
class Intake {
 public:
  Intake(const Call& call, JobStreamCall& stream) : call_(call), answerer_(call, stream) {}

  // An error ends the stream.
  absl::Status Take(const grpc::ByteBuffer& bytes) {
    const wire::LocalMessage<v1::StreamJobsRequest> request;
    const absl::StatusOr<Charge> memory = Parse(call_.tenant, bytes, *request);
    if (ErrorOf(memory.status()) == Error::kInvalidValue) return memory.status();
    if (!memory.ok()) ParseOutline(bytes, *request);
    const Jobs jobs(request->jobs().data(), request->jobs_size());
    if (jobs.empty() || std::ssize(jobs) > kMaxJobsPerMessage) {
      return Fail(jobs.empty() ? Error::kInvalidValue : Error::kInvalidSize,
                  "jobs must have from 1 to ", kMaxJobsPerMessage, " entries in each message");
    }
    const size_t together = request->stop_on_failure() ? 1 : jobs.size();
    for (size_t i = 0; i < jobs.size(); i += together) {
      TakeTogether(jobs.subspan(i, together), *request, stopped_ ? Skipped() : memory.status());
    }
    return absl::OkStatus();
  }

 private:
  void TakeTogether(Jobs jobs, const v1::StreamJobsRequest& request, const absl::Status& refusal) {
    const auto lease = refusal.ok() ? call_.tenant.FindLease(request.lease_id()) : refusal;
    for (const v1::StreamedJob* job : jobs) {
      const Taken& taken =
          taken_.emplace_back(Accept(call_, lease, job->job(), job->request_ids()));
      if (taken.ok()) tickets_.push_back(taken->job->ticket);
    }
    const bool waits = request.awaited() || request.stop_on_failure();
    // Several jobs are worth a moment's wait too: they then stay in this core's cache throughout.
    call_.engine.Dispatch(tickets_, /*attended=*/waits || jobs.size() > 1);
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
  std::vector<Ticket> tickets_;
};

}  // namespace

absl::Status ServeJobStream(const Call& call, JobStreamCall& stream) {
  Intake intake(call, stream);
  for (grpc::ByteBuffer bytes; stream.Read(bytes);) BLASD_RETURN_IF_ERROR(intake.Take(bytes));
  return absl::OkStatus();
}

}  // namespace blasd::server
