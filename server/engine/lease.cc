#include "server/engine/lease.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "blasd/error.h"
#include "server/engine/handle.h"

namespace blasd::server {
namespace {

absl::Status Unknown(const char* field, uint64_t id) {
  return Fail(Error::kInvalidHandle, field, " is ", id,
              ", which this lease does not hold; it may have been released");
}

}  // namespace

absl::Status UnknownLease(uint64_t id) {
  return Fail(Error::kInvalidHandle, "lease_id is ", id,
              ", which is not a lease here; it may have been closed, or have lapsed");
}

Lease::Lease(BufferStore& store) : store_(store), id_(NewHandle()) {}

absl::Status Lease::Adopt(std::shared_ptr<DeviceBuffer> buffer) {
  const absl::MutexLock lock(&mutex_);
  BLASD_RETURN_IF_ERROR(CheckAlive());
  if (buffers_.size() >= kMaxLeaseBuffers) {
    return Fail(Error::kMemoryError, "the lease has ", kMaxLeaseBuffers,
                " buffers, which is the limit");
  }
  Own(std::move(buffer));
  return absl::OkStatus();
}

absl::Status Lease::FreeBuffer(BufferId id) {
  const absl::MutexLock lock(&mutex_);
  if (buffers_.erase(id) == 0) {
    return Fail(Error::kInvalidPointer, "buffer_id is ", id,
                ", which this lease does not hold; it may have been freed");
  }
  store_.Withdraw(id);
  return absl::OkStatus();
}

absl::StatusOr<uint64_t> Lease::KeepGraph(std::shared_ptr<const Prepared> graph) {
  const absl::MutexLock lock(&mutex_);
  BLASD_RETURN_IF_ERROR(CheckAlive());
  if (graphs_.size() >= kMaxLeaseGraphs) {
    return Fail(Error::kMemoryError, "the lease has ", kMaxLeaseGraphs,
                " prepared graphs, which is the limit");
  }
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

absl::Status Lease::CheckRoomForJob() const {
  const absl::MutexLock lock(&mutex_);
  if (jobs_.size() < kMaxKeptJobs && kept_bytes_ < kMaxKeptBytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat(
      "the lease keeps ", jobs_.size(), " results in ", kept_bytes_, " bytes, and the limits are ",
      kMaxKeptJobs, " and ", kMaxKeptBytes, "; release some jobs"));
}

absl::StatusOr<uint64_t> Lease::KeepJob(std::shared_ptr<AcceptedJob> job) {
  const absl::MutexLock lock(&mutex_);
  BLASD_RETURN_IF_ERROR(CheckAlive());
  kept_bytes_ += job->result_bytes;
  return jobs_.emplace(NewHandle(), std::move(job)).first->first;
}

absl::StatusOr<std::shared_ptr<AcceptedJob>> Lease::FindJob(uint64_t id) const {
  const absl::MutexLock lock(&mutex_);
  const auto found = jobs_.find(id);
  if (found == jobs_.end()) return Unknown("job_id", id);
  return found->second;
}

absl::Status Lease::ReleaseJob(uint64_t id) {
  const absl::MutexLock lock(&mutex_);
  const auto released = jobs_.extract(id);
  if (released.empty()) return Unknown("job_id", id);
  kept_bytes_ -= released.mapped()->result_bytes;
  return absl::OkStatus();
}

const Outcome& Lease::Deliver(AcceptedJob& job) {
  const absl::MutexLock lock(&mutex_);
  for (std::shared_ptr<DeviceBuffer>& buffer : std::exchange(job.overflow, {})) {
    if (!ended_) Own(std::move(buffer));
  }
  return job.outcome;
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

void Lease::End() {
  const absl::MutexLock lock(&mutex_);
  ended_ = true;
  for (const absl::FunctionRef<void()>& interrupt : interrupts_) interrupt();
  for (const BufferId id : buffers_) store_.Withdraw(id);
  buffers_.clear();
  graphs_.clear();
  jobs_.clear();
  kept_bytes_ = 0;
}

absl::Status Lease::CheckAlive() const { return ended_ ? UnknownLease(id_) : absl::OkStatus(); }

void Lease::Own(std::shared_ptr<DeviceBuffer> buffer) {
  buffers_.insert(buffer->id);
  store_.Publish(std::move(buffer));
}

}  // namespace blasd::server
