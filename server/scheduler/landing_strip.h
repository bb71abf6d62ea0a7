// Shares the ending of runs among the threads that are waiting anyway.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "server/backend/backend.h"
#include "server/scheduler/access_queue.h"

namespace blasd::server {

// A GPU's runs all come down on one thread, which would bound the rate of small jobs if it also had
// to conclude each and launch the next. Thread-safe.
class LandingStrip {
 public:
  using Complete = std::function<void(Ticket, absl::StatusOr<RunResult>)>;

  explicit LandingStrip(Complete complete) : complete_(std::move(complete)) {}

  // Has `complete` called once, with no lock held: by a helper if one is free, and otherwise here.
  void Land(Ticket ticket, absl::StatusOr<RunResult> result) ABSL_LOCKS_EXCLUDED(mutex_);

  // As SpinUntil, and a helper meanwhile.
  bool HelpUntil(absl::FunctionRef<bool()> ready) ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  struct Landed {
    Ticket ticket;
    absl::StatusOr<RunResult> result;
  };

  bool HelpOnce() ABSL_LOCKS_EXCLUDED(mutex_);

  const Complete complete_;
  absl::Mutex mutex_;
  std::deque<Landed> landed_ ABSL_GUARDED_BY(mutex_);  // Empty unless there are helpers.
  int helpers_ ABSL_GUARDED_BY(mutex_) = 0;
  std::atomic<bool> has_landed_ = false;
};

}  // namespace blasd::server
