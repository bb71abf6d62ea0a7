#include "blasd/job.h"

#include <utility>

#include "blasd/error.h"
#include "client_cpp/src/connection.h"

namespace blasd {

Job::Job(std::shared_ptr<Connection> connection, uint64_t id)
    : connection_(std::move(connection)), id_(id) {}

Job::Job(Job&& other) noexcept = default;

Job& Job::operator=(Job&& other) noexcept {
  Job previous(std::move(other));
  std::swap(connection_, previous.connection_);
  std::swap(id_, previous.id_);
  std::swap(outcome_, previous.outcome_);
  return *this;
}

Job::~Job() {
  if (connection_ != nullptr && !outcome_) connection_->ReleaseJob(id_);
}

Outcome Job::Wait(absl::Duration timeout) {
  if (!outcome_) {
    absl::StatusOr<Outcome> outcome = connection_->WaitJob(id_, timeout);
    if (!outcome.ok()) return {.status = outcome.status()};
    outcome_ = *std::move(outcome);
    connection_->ReleaseJob(id_);
  }
  return *outcome_;
}

absl::StatusOr<bool> Job::Done() {
  if (outcome_) return true;
  return connection_->IsJobDone(id_);
}

absl::StatusOr<bool> Job::Cancel() {
  if (outcome_) return absl::IsCancelled(outcome_->status);
  return connection_->CancelJob(id_);
}

PreparedGraph::PreparedGraph(std::shared_ptr<Connection> connection, uint64_t id)
    : connection_(std::move(connection)), id_(id) {}

PreparedGraph::PreparedGraph(PreparedGraph&& other) noexcept = default;

PreparedGraph& PreparedGraph::operator=(PreparedGraph&& other) noexcept {
  PreparedGraph previous(std::move(other));
  std::swap(connection_, previous.connection_);
  std::swap(id_, previous.id_);
  return *this;
}

PreparedGraph::~PreparedGraph() {
  if (connection_ != nullptr) connection_->ReleaseGraph(id_);
}

Outcome PreparedGraph::Run(const Bindings& bindings, const std::string& request_id) const {
  return connection_->RunJob(PreparedJob{id_, bindings, request_id});
}

absl::StatusOr<Job> PreparedGraph::Submit(const Bindings& bindings,
                                          const std::string& request_id) const {
  BLASD_ASSIGN_OR_RETURN(const uint64_t job,
                         connection_->SubmitJob(PreparedJob{id_, bindings, request_id}));
  return Job(connection_, job);
}

}  // namespace blasd
