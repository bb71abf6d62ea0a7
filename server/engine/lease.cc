#include "server/engine/lease.h"

#include <utility>

#include "blasd/error.h"
#include "server/engine/handle.h"

namespace blasd::engine {
namespace {

absl::Status Unknown(const char* field, uint64_t id) {
  return Fail(Error::kInvalidHandle, field, " is ", id,
              ", which this lease does not hold; it may have been released");
}

absl::Status NotHeld(BufferId id) {
  return Fail(Error::kInvalidPointer, "buffer_id is ", id,
              ", which this lease does not hold; it may have been freed, or given a name");
}

}  // namespace

absl::Status UnknownLease(uint64_t id) {
  return Fail(Error::kInvalidHandle, "lease_id is ", id,
              ", which is not a lease here; it may have been closed, have lapsed, or be from "
              "before a restart. Connect again for a new one");
}

Lease::Lease(BufferStore& store) : store_(store), id_(NewHandle()) {}

absl::StatusOr<BufferId> Lease::Adopt(std::shared_ptr<DeviceBuffer> buffer) {
  const absl::MutexLock lock(&mutex_);
  BLASD_RETURN_IF_ERROR(CheckAlive());
  BLASD_ASSIGN_OR_RETURN(const BufferId id, store_.Publish(std::move(buffer)));
  buffers_.insert(id);
  return id;
}

absl::StatusOr<std::vector<BufferId>> Lease::AdoptOverflow(const AcceptedJob& job) {
  std::vector<BufferId> ids;
  for (const std::shared_ptr<DeviceBuffer>& buffer : job.overflow) {
    const absl::StatusOr<BufferId> id = Adopt(buffer);
    if (!id.ok()) {
      for (const BufferId adopted : ids) FreeBuffer(adopted).IgnoreError();
      return Fail(
          Error::kOutcomeUnknown,
          "the job ran, but its large outputs cannot be handed over: ", id.status().message());
    }
    ids.push_back(*id);
  }
  if (ids.empty()) return ids;
  const absl::MutexLock lock(&mutex_);
  for (size_t i = 0; i < ids.size(); ++i) outputs_.Add(ids[i], *job.overflow[i]);
  return ids;
}

absl::Status Lease::FreeBuffer(BufferId id) {
  const absl::MutexLock lock(&mutex_);
  if (buffers_.erase(id) == 0) return NotHeld(id);
  outputs_.LetGo(id);
  store_.Withdraw(id);
  return absl::OkStatus();
}

absl::Status Lease::NameBuffer(BufferId id, const std::string& name,
                               std::optional<std::vector<int64_t>> shape) {
  const absl::MutexLock lock(&mutex_);
  if (!buffers_.contains(id)) {
    const absl::StatusOr<NamedBuffer> named = store_.Open(name);
    const bool repeat =
        named.ok() && named->id == id && named->shape == shape.value_or(std::vector{named->length});
    return repeat ? absl::OkStatus() : NotHeld(id);
  }
  BLASD_RETURN_IF_ERROR(store_.Name(id, name, std::move(shape)));
  buffers_.erase(id);
  outputs_.LetGo(id);
  return absl::OkStatus();
}

absl::StatusOr<uint64_t> Lease::KeepGraph(std::shared_ptr<const Prepared> graph) {
  const absl::MutexLock lock(&mutex_);
  BLASD_RETURN_IF_ERROR(CheckAlive());
  return graphs_.emplace(NewHandle(), std::move(graph)).first->first;
}

absl::StatusOr<std::shared_ptr<const Prepared>> Lease::FindGraph(uint64_t id) const {
  const absl::MutexLock lock(&mutex_);
  const auto found = graphs_.find(id);
  if (found == graphs_.end()) return Unknown("graph_id", id);
  return found->second;
}

absl::Status Lease::ReleaseGraph(uint64_t id) {
  const absl::MutexLock lock(&mutex_);
  return graphs_.erase(id) != 0 ? absl::OkStatus() : Unknown("graph_id", id);
}

absl::Status Lease::WhileAlive(absl::FunctionRef<absl::Status()> action) const {
  const absl::MutexLock lock(&mutex_);
  BLASD_RETURN_IF_ERROR(CheckAlive());
  return action();
}

uint64_t Lease::KeepJob(std::shared_ptr<AcceptedJob> job, Charge place) {
  const uint64_t id = NewHandle();
  const absl::MutexLock lock(&mutex_);
  if (!ended_) jobs_[id] = {.job = std::move(job), .place = std::move(place)};
  return id;
}

absl::StatusOr<std::shared_ptr<AcceptedJob>> Lease::FindJob(uint64_t id) const {
  const absl::MutexLock lock(&mutex_);
  const auto found = jobs_.find(id);
  if (found == jobs_.end()) return Unknown("job_id", id);
  return found->second.job;
}

absl::Status Lease::ReleaseJob(uint64_t id) {
  const absl::MutexLock lock(&mutex_);
  return jobs_.erase(id) != 0 ? absl::OkStatus() : Unknown("job_id", id);
}

absl::Status Lease::DuringTransfer(absl::FunctionRef<void()> interrupt,
                                   absl::FunctionRef<absl::Status()> transfer) {
  std::list<absl::FunctionRef<void()>>::iterator registration;
  {
    const absl::MutexLock lock(&mutex_);
    BLASD_RETURN_IF_ERROR(CheckAlive());
    registration = interrupts_.insert(interrupts_.end(), interrupt);
  }
  absl::Status status = transfer();
  const absl::MutexLock lock(&mutex_);
  interrupts_.erase(registration);
  return status;
}

void Lease::Age(absl::Duration step, absl::Duration patience) {
  const absl::MutexLock lock(&mutex_);
  for (const BufferId id : outputs_.Age(step, patience)) {
    if (buffers_.erase(id) != 0) store_.Withdraw(id);
  }
}

void Lease::End() {
  const absl::MutexLock lock(&mutex_);
  ended_ = true;
  for (const absl::FunctionRef<void()>& interrupt : interrupts_) interrupt();
  for (const BufferId id : buffers_) store_.Withdraw(id);
  buffers_.clear();
  graphs_.clear();
  jobs_.clear();
}

absl::Status Lease::CheckAlive() const { return ended_ ? UnknownLease(id_) : absl::OkStatus(); }

}  // namespace blasd::engine
