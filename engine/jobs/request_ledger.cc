#include "engine/jobs/request_ledger.h"

#include <utility>

#include "absl/container/inlined_vector.h"
#include "blasd/error.h"
#include "blasd/text.h"
#include "contract/spin.h"

namespace blasd::engine {

RequestLedger::JobOr RequestLedger::Find(std::string_view id, uint64_t fingerprint) const {
  const SpinningLock lock(&mutex_);
  return FindLocked(id, fingerprint);
}

RequestLedger::JobOr RequestLedger::FindOrAccept(std::string_view id, uint64_t fingerprint,
                                                 absl::FunctionRef<JobOr(Written&)> accept) {
  const SpinningLock lock(&mutex_);
  BLASD_ASSIGN_OR_RETURN(std::shared_ptr<AcceptedJob> job, FindLocked(id, fingerprint));
  if (job != nullptr) return job;
  BLASD_ASSIGN_OR_RETURN(Charge slot, quotas_.request_ids.Take());
  Written written;
  BLASD_ASSIGN_OR_RETURN(job, accept(written));
  const auto entry = entries_.insert(entries_.end(), {.id = std::string(id),
                                                      .fingerprint = fingerprint,
                                                      .accepted = age_,
                                                      .slot = std::move(slot),
                                                      .kept = job,
                                                      .job = job,
                                                      .written = std::move(written)});
  for (const AccessQueue* buffer : entry->written) writers_.emplace(buffer, &*entry);
  index_.emplace(entry->id, entry);
  Keep(entry);
  return job;
}

std::vector<std::string> RequestLedger::WritersOf(const DeviceBuffer& buffer) const {
  std::vector<std::string> ids;
  const absl::MutexLock lock(&mutex_);
  for (auto writer = writers_.lower_bound({&buffer.access, nullptr});
       writer != writers_.end() && writer->first == &buffer.access; ++writer) {
    ids.push_back(writer->second->id);
  }
  return ids;
}

absl::Status RequestLedger::Restore(std::string_view id, const DeviceBuffer& buffer) {
  const absl::MutexLock lock(&mutex_);
  if (!index_.contains(id)) {
    BLASD_ASSIGN_OR_RETURN(Charge slot, quotas_.request_ids.Take());
    const auto added = entries_.insert(
        entries_.end(), {.id = std::string(id), .accepted = age_, .slot = std::move(slot)});
    index_.emplace(added->id, added);
  }
  Entry& entry = *index_.at(id);
  if (writers_.emplace(&buffer.access, &entry).second) entry.written.push_back(&buffer.access);
  return absl::OkStatus();
}

void RequestLedger::Settle(std::span<const std::string_view> ids) {
  if (ids.empty()) return;
  // They are destroyed once the lock is released.
  absl::InlinedVector<std::shared_ptr<AcceptedJob>, 1> jobs;
  const SpinningLock lock(&mutex_);
  for (const std::string_view id : ids) {
    const auto found = index_.find(id);
    if (found == index_.end()) continue;
    jobs.push_back(found->second->kept);
    Erase(found->second);
  }
}

void RequestLedger::DropLargeResults(uint64_t owner_id) {
  const absl::MutexLock lock(&mutex_);
  for (Entry* entry : std::vector(large_)) {
    if (entry->kept->owner_id == owner_id) DropResult(*entry);
  }
}

void RequestLedger::Age(absl::Duration step, absl::Duration lifetime) {
  const absl::MutexLock lock(&mutex_);
  // An entry may have come at the very end of its step, so the latest step does not count yet.
  for (auto entry = entries_.begin();
       entry != entries_.end() && age_ - entry->accepted >= lifetime;) {
    const std::shared_ptr<AcceptedJob> job = entry->job.lock();
    entry = job == nullptr || job->done.HasBeenNotified() ? Erase(entry) : std::next(entry);
  }
  age_ += step;
}

RequestLedger::JobOr RequestLedger::FindLocked(std::string_view id, uint64_t fingerprint) const {
  const auto found = index_.find(id);
  if (found == index_.end()) return nullptr;
  if (!found->second->fingerprint) {
    return Fail(Error::kOutcomeUnknown, "a job with request id \"", Printable(id),
                "\" was accepted before the daemon restarted; it was not run again");
  }
  if (found->second->fingerprint != fingerprint) {
    return FailAt(Error::kInvalidValue, "request_ids.id", " is \"", Printable(id),
                  "\", which was used for another job; a repeat must be the same in every field");
  }
  if (std::shared_ptr<AcceptedJob> job = found->second->job.lock()) return job;
  return Fail(Error::kOutcomeUnknown, "the job with request id \"", Printable(id),
              "\" has ended, and its result is no longer kept; it was not run again");
}

// The newest result stays, however large it is.
void RequestLedger::Keep(Entries::iterator newest) {
  host_bytes_ += newest->kept->host_bytes();
  device_bytes_ += newest->kept->overflow_bytes;
  if (newest->kept->overflow_bytes > 0) large_.push_back(&*newest);
  if (oldest_kept_ == entries_.end()) oldest_kept_ = newest;

  while (host_bytes_ > quotas_.host_memory.limit() / kRememberedMemoryDivisor &&
         oldest_kept_ != newest) {
    DropResult(*oldest_kept_++);
  }
  while (device_bytes_ > quotas_.device_memory.limit() / kRememberedMemoryDivisor &&
         large_.size() > 1) {
    DropResult(*large_.front());
  }
}

void RequestLedger::DropResult(Entry& entry) {
  const std::shared_ptr<AcceptedJob> job = std::move(entry.kept);
  if (job == nullptr) return;
  host_bytes_ -= job->host_bytes();
  device_bytes_ -= job->overflow_bytes;
  if (job->overflow_bytes > 0) std::erase(large_, &entry);
  if (job->done.HasBeenNotified()) entry.job.reset();  // Even a weak pointer keeps the job's bytes.
}

RequestLedger::Entries::iterator RequestLedger::Erase(Entries::iterator entry) {
  DropResult(*entry);
  if (oldest_kept_ == entry) ++oldest_kept_;
  for (const AccessQueue* buffer : entry->written) writers_.erase({buffer, &*entry});
  index_.erase(entry->id);
  return entries_.erase(entry);
}

}  // namespace blasd::engine
