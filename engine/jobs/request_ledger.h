// Remembers an account's request ids, so that a job which is sent twice runs once.
#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "engine/account/quotas.h"
#include "engine/jobs/job.h"

namespace blasd::engine {

// Remembered results may take one part in this many of the account's host and device memory.
inline constexpr int64_t kRememberedMemoryDivisor = 16;

// An id is never forgotten early, since that would let a repeat run. Results may be dropped, oldest
// first. A client settles an id by saying that it will not repeat it, so a busy client has only its
// jobs in flight here. Thread-safe.
class RequestLedger {
 public:
  using JobOr = absl::StatusOr<std::shared_ptr<AcceptedJob>>;
  // The buffers that a job writes and that outlive their owners.
  using Written = absl::InlinedVector<const AccessQueue*, 1>;

  explicit RequestLedger(Quotas& quotas) : quotas_(quotas) {}

  // The first job with `id`, or null if there was none. INVALID_VALUE if that was another job, and
  // OUTCOME_UNKNOWN if its result has been dropped.
  JobOr Find(std::string_view id, uint64_t fingerprint) const ABSL_LOCKS_EXCLUDED(mutex_);

  // The same, but if there was none it calls `accept`, and remembers the job that it gives. That is
  // one step, so a repeat that races the first attempt returns only once the job is queued.
  JobOr FindOrAccept(std::string_view id, uint64_t fingerprint,
                     absl::FunctionRef<JobOr(Written&)> accept) ABSL_LOCKS_EXCLUDED(mutex_);

  // The ids of the accepted jobs that write `buffer`, which outlives its owner.
  std::vector<std::string> WritersOf(const DeviceBuffer& buffer) const ABSL_LOCKS_EXCLUDED(mutex_);
  // Remembers that a job with `id` wrote the data in `buffer`, under an earlier engine. Any job
  // with that id is then OUTCOME_UNKNOWN.
  absl::Status Restore(std::string_view id, const DeviceBuffer& buffer) ABSL_LOCKS_EXCLUDED(mutex_);

  // Forgets those of `ids` that are remembered.
  void Settle(std::span<const std::string_view> ids) ABSL_LOCKS_EXCLUDED(mutex_);

  // Drops the results that hold device memory for an owner that has been closed.
  void DropLargeResults(uint64_t owner_id) ABSL_LOCKS_EXCLUDED(mutex_);

  // Notes that at least `step` has passed since the last call, and forgets the ids of finished jobs
  // that were accepted more than `lifetime` ago.
  void Age(absl::Duration step, absl::Duration lifetime) ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  struct Entry {
    std::string id;
    std::optional<uint64_t> fingerprint;  // None for an id that was restored.
    absl::Duration accepted;              // On the scale of `age_`.
    Charge slot;
    std::shared_ptr<AcceptedJob> kept;  // Null once the result is dropped.
    std::weak_ptr<AcceptedJob> job;     // A job that has not ended is found even then.
    Written written;
  };
  using Entries = std::list<Entry>;

  JobOr FindLocked(std::string_view id, uint64_t fingerprint) const
      ABSL_SHARED_LOCKS_REQUIRED(mutex_);
  void Keep(Entries::iterator newest) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void DropResult(Entry& entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Entries::iterator Erase(Entries::iterator entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Quotas& quotas_;

  mutable absl::Mutex mutex_;
  absl::Duration age_ ABSL_GUARDED_BY(mutex_);
  Entries entries_ ABSL_GUARDED_BY(mutex_);  // Oldest first.
  absl::flat_hash_map<std::string_view, Entries::iterator> index_ ABSL_GUARDED_BY(mutex_);
  absl::btree_set<std::pair<const AccessQueue*, const Entry*>> writers_ ABSL_GUARDED_BY(mutex_);
  // No entry before it keeps its result.
  Entries::iterator oldest_kept_ ABSL_GUARDED_BY(mutex_) = entries_.end();
  // Those that keep device memory, oldest first. Their results are large, so there are few.
  std::vector<Entry*> large_ ABSL_GUARDED_BY(mutex_);
  int64_t host_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t device_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace blasd::engine
