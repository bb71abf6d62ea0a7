// For a mutex that every job takes, and holds for a microsecond. Once one thread sleeps on it, each
// holder has to wake the next, and the queue seldom clears.
#pragma once

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "contract/spin.h"

namespace blasd::engine {

class ABSL_SCOPED_LOCKABLE BriefLock {
 public:
  explicit BriefLock(absl::Mutex* mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex) : mutex_(mutex) {
    const auto locked = [mutex]() ABSL_NO_THREAD_SAFETY_ANALYSIS { return mutex->TryLock(); };
    if (!SpinUntil(locked)) mutex->Lock();
  }
  BriefLock(const BriefLock&) = delete;
  BriefLock& operator=(const BriefLock&) = delete;
  ~BriefLock() ABSL_UNLOCK_FUNCTION() { mutex_->Unlock(); }

 private:
  absl::Mutex* const mutex_;
};

}  // namespace blasd::engine
