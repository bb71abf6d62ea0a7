#include "blasd/job.h"

#include <utility>

#include "blasd/error.h"
#include "client_cpp/src/transport.h"

namespace blasd {

Job::Job(std::shared_ptr<Transport> transport, uint64_t id)
    : transport_(std::move(transport)), id_(id) {}

Job::Job(Job&& other) noexcept = default;

Job& Job::operator=(Job&& other) noexcept {
  Job previous(std::move(other));
  std::swap(transport_, previous.transport_);
  std::swap(id_, previous.id_);
  std::swap(outcome_, previous.outcome_);
  return *this;
}

Job::~Job() {
  if (transport_ != nullptr && !outcome_) transport_->ReleaseJob(id_);
}

Outcome Job::Wait(absl::Duration timeout) {
  if (!outcome_) {
    absl::StatusOr<Outcome> outcome = transport_->WaitJob(id_, timeout);
    if (!outcome.ok()) return {.status = outcome.status()};
    outcome_ = *std::move(outcome);
    transport_->ReleaseJob(id_);
  }
  return *outcome_;
}

absl::StatusOr<bool> Job::Done() {
  if (outcome_) return true;
  return transport_->IsJobDone(id_);
}

absl::StatusOr<bool> Job::Cancel() {
  if (outcome_) return absl::IsCancelled(outcome_->status);
  return transport_->CancelJob(id_);
}

PreparedGraph::PreparedGraph(std::shared_ptr<Transport> transport, uint64_t id)
    : transport_(std::move(transport)), id_(id) {}

PreparedGraph::PreparedGraph(PreparedGraph&& other) noexcept = default;

PreparedGraph& PreparedGraph::operator=(PreparedGraph&& other) noexcept {
  PreparedGraph previous(std::move(other));
  std::swap(transport_, previous.transport_);
  std::swap(id_, previous.id_);
  return *this;
}

PreparedGraph::~PreparedGraph() {
  if (transport_ != nullptr) transport_->ReleaseGraph(id_);
}

Outcome PreparedGraph::Run(const Bindings& bindings, const std::string& request_id) const {
  return transport_->RunJob(PreparedJob{id_, bindings, request_id});
}

absl::StatusOr<Job> PreparedGraph::Submit(const Bindings& bindings,
                                          const std::string& request_id) const {
  BLASD_ASSIGN_OR_RETURN(const uint64_t job,
                         transport_->SubmitJob(PreparedJob{id_, bindings, request_id}));
  return Job(transport_, job);
}

JobStream::JobStream(std::unique_ptr<JobPipeline> pipeline) : pipeline_(std::move(pipeline)) {}
JobStream::JobStream(JobStream&& other) noexcept = default;
JobStream& JobStream::operator=(JobStream&& other) noexcept = default;
JobStream::~JobStream() = default;

std::future<Outcome> JobStream::Submit(const GraphSpec& graph, const JobOptions& options) {
  return pipeline_->Submit(GraphJob{graph, options});
}

std::future<Outcome> JobStream::Submit(const PreparedGraph& graph, const Bindings& bindings,
                                       const std::string& request_id) {
  return pipeline_->Submit(PreparedJob{graph.id(), bindings, request_id});
}

Outcome JobStream::Run(const GraphSpec& graph, const JobOptions& options) {
  return pipeline_->Run(GraphJob{graph, options});
}

Outcome JobStream::Run(const PreparedGraph& graph, const Bindings& bindings,
                       const std::string& request_id) {
  return pipeline_->Run(PreparedJob{graph.id(), bindings, request_id});
}

}  // namespace blasd
