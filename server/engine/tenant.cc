#include "server/engine/tenant.h"

#include <utility>
#include <vector>

#include "blasd/error.h"
#include "engine/scheduler/brief_lock.h"

namespace blasd::engine {

Tenant::Tenant(Backend& backend, Pool& pool, Scheduler& scheduler, const TenantLimits& limits)
    : scheduler_(scheduler),
      quotas_(limits, pool.limit()),
      share_(quotas_.device_memory),
      buffers_(backend, pool, scheduler, quotas_),
      requests_(quotas_) {}

absl::StatusOr<Charge> Tenant::TakeHostMemory(size_t bytes) {
  const auto amount = static_cast<int64_t>(bytes);
  if (absl::StatusOr<Charge> charge = quotas_.host_memory.Take(amount); charge.ok()) return charge;
  plans_.Clear();
  return quotas_.host_memory.Take(amount);
}

absl::StatusOr<std::shared_ptr<Lease>> Tenant::CreateLease() {
  BLASD_ASSIGN_OR_RETURN(Charge place, quotas_.leases.Take());
  auto lease = std::make_shared<Lease>(buffers_);
  const absl::MutexLock lock(&mutex_);
  leases_[lease->id()] = {.lease = lease, .place = std::move(place)};
  return lease;
}

absl::StatusOr<std::shared_ptr<Lease>> Tenant::FindLease(uint64_t id) {
  const BriefLock lock(&mutex_);
  const auto found = leases_.find(id);
  if (found == leases_.end()) return UnknownLease(id);
  found->second.idle = absl::ZeroDuration();
  return found->second.lease;
}

absl::Status Tenant::CloseLease(uint64_t id) {
  absl::ReleasableMutexLock lock(&mutex_);
  const auto closed = leases_.extract(id);
  lock.Release();
  if (closed.empty()) return UnknownLease(id);
  End(*closed.mapped().lease);
  return absl::OkStatus();
}

int Tenant::AgeLeases(absl::Duration step, absl::Duration timeout) {
  std::vector<std::shared_ptr<Lease>> lapsed;
  std::vector<std::shared_ptr<Lease>> renewed;
  {
    const absl::MutexLock lock(&mutex_);
    for (auto& [id, live] : leases_) {
      (live.idle >= timeout ? lapsed : renewed).push_back(live.lease);
      live.idle += step;
    }
    for (const std::shared_ptr<Lease>& lease : lapsed) leases_.erase(lease->id());
  }
  for (const std::shared_ptr<Lease>& lease : lapsed) End(*lease);
  for (const std::shared_ptr<Lease>& lease : renewed) lease->Age(step, timeout);
  return static_cast<int>(lapsed.size());
}

void Tenant::End(Lease& lease) {
  lease.End();  // First, so that no job of its can be accepted after the others are cancelled.
  scheduler_.CancelAll(share_, lease.id());
  requests_.DropLargeResults(lease.id());
}

}  // namespace blasd::engine
