// Short waits that do not sleep. Waking a thread can take longer than a small job does.
#pragma once

#include "absl/base/thread_annotations.h"
#include "absl/functional/function_ref.h"
#include "absl/synchronization/mutex.h"

namespace blasd::server {

// Asks `ready` over and over for about as long as a few small jobs take, and gives its last answer.
bool SpinUntil(absl::FunctionRef<bool()> ready);

void LockBriefly(absl::Mutex& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex);

// For a mutex that every job takes, and holds for a microsecond. Once one thread sleeps on it, each
// holder has to wake the next, and the queue seldom clears.
class ABSL_SCOPED_LOCKABLE BriefLock {
 public:
  explicit BriefLock(absl::Mutex* mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex) : mutex_(mutex) {
    LockBriefly(*mutex);
  }
  BriefLock(const BriefLock&) = delete;
  BriefLock& operator=(const BriefLock&) = delete;
  ~BriefLock() ABSL_UNLOCK_FUNCTION() { mutex_->Unlock(); }

 private:
  absl::Mutex* const mutex_;
};

}  // namespace blasd::server
