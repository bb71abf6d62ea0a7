// One client of an account: it owns the graphs that it prepared and the jobs that it submitted.
// Clients of one account share its buffers and request ids, but each can leave without the others.
#pragma once

#include <cstdint>
#include <memory>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "engine/account/account.h"
#include "engine/jobs/job.h"

namespace blasd::engine {

// Thread-safe. Its jobs go on if it is destroyed; Engine::Close cancels them.
class Owner {
 public:
  explicit Owner(Account& account);

  uint64_t id() const { return id_; }
  Account& account() const { return account_; }

  // INVALID_HANDLE for a graph that this owner does not hold.
  absl::StatusOr<std::shared_ptr<const Prepared>> FindGraph(uint64_t id) const
      ABSL_LOCKS_EXCLUDED(mutex_);
  absl::Status ReleaseGraph(uint64_t id) ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  friend class Engine;

  absl::StatusOr<uint64_t> KeepGraph(std::shared_ptr<const Prepared> graph)
      ABSL_LOCKS_EXCLUDED(mutex_);
  // Calls `action` unless the owner is closed, and keeps it from closing meanwhile. So a job is
  // either refused, or is in the queue by the time that the owner's jobs are cancelled.
  absl::Status WhileOpen(absl::FunctionRef<absl::Status()> action) const
      ABSL_LOCKS_EXCLUDED(mutex_);
  void Close(absl::Status refusal) ABSL_LOCKS_EXCLUDED(mutex_);

  Account& account_;
  const uint64_t id_;

  mutable absl::Mutex mutex_;
  absl::Status refusal_ ABSL_GUARDED_BY(mutex_);  // OK until it is closed.
  absl::flat_hash_map<uint64_t, std::shared_ptr<const Prepared>> graphs_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace blasd::engine
