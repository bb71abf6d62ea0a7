#include "server/engine/lease_table.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "blasd/error.h"
#include "server/telemetry/log_file.h"

namespace blasd::server {

LeaseTable::LeaseTable(BufferStore& store, Scheduler& scheduler, absl::Duration timeout)
    : store_(store),
      scheduler_(scheduler),
      timeout_(timeout),
      reaper_(&LeaseTable::KeepClosingLapsed, this) {}

LeaseTable::~LeaseTable() {
  stopping_.Notify();
  reaper_.join();
}

absl::StatusOr<std::shared_ptr<Lease>> LeaseTable::Create() {
  auto lease = std::make_shared<Lease>(store_);
  const absl::MutexLock lock(&mutex_);
  if (leases_.size() >= kMaxLeases) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the daemon has ", kMaxLeases, " leases, which is the limit"));
  }
  leases_.emplace(lease->id(), lease);
  return lease;
}

absl::StatusOr<std::shared_ptr<Lease>> LeaseTable::Find(uint64_t id) const {
  const absl::ReaderMutexLock lock(&mutex_);
  const auto found = leases_.find(id);
  if (found == leases_.end()) return UnknownLease(id);
  found->second->Renew();
  return found->second;
}

absl::Status LeaseTable::Close(uint64_t id) {
  absl::ReleasableMutexLock lock(&mutex_);
  const auto closed = leases_.extract(id);
  lock.Release();
  if (closed.empty()) return UnknownLease(id);
  End(*closed.mapped());
  return absl::OkStatus();
}

void LeaseTable::CloseLapsed() {
  const Lease::Clock::time_point now = Lease::Clock::now();
  std::vector<std::shared_ptr<Lease>> lapsed;
  {
    const absl::MutexLock lock(&mutex_);
    for (const auto& [id, lease] : leases_) {
      if (absl::FromChrono(now - lease->renewed()) > timeout_) lapsed.push_back(lease);
    }
    for (const std::shared_ptr<Lease>& lease : lapsed) leases_.erase(lease->id());
  }
  for (const std::shared_ptr<Lease>& lease : lapsed) {
    End(*lease);
    Notice(absl::StrCat("lease ", lease->id(), " was not renewed for ",
                        absl::FormatDuration(timeout_), "; what it held is freed"));
  }
}

void LeaseTable::KeepClosingLapsed() {
  const absl::Duration period = std::min(timeout_ / 4, absl::Seconds(5));
  while (!stopping_.WaitForNotificationWithTimeout(period)) CloseLapsed();
}

void LeaseTable::End(Lease& lease) {
  scheduler_.CancelAll(lease.id());
  lease.End();
}

}  // namespace blasd::server
