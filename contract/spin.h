// Waiting without sleeping, for the paths that a small job takes: waking a thread can take longer
// than the job does. Whether the host's threads spin, and for how long, is decided here.
#pragma once

#include "absl/base/thread_annotations.h"
#include "absl/functional/function_ref.h"
#include "absl/synchronization/mutex.h"

namespace blasd {

// True on a host with many cores, unless $BLASD_SPIN says otherwise.
bool Spins();

// Calls `ready` until it returns true, for at most as long as a few small jobs take, and gives its
// last answer. Where Spins is false it calls it once.
bool SpinUntil(absl::FunctionRef<bool()> ready);

// absl::MutexLock that spins before it sleeps, for a mutex that every job holds for a microsecond.
// Once one thread sleeps on such a mutex, each holder has to wake the next.
class ABSL_SCOPED_LOCKABLE SpinningLock {
 public:
  explicit SpinningLock(absl::Mutex* mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex) : mutex_(mutex) {
    const auto locked = [mutex]() ABSL_NO_THREAD_SAFETY_ANALYSIS { return mutex->TryLock(); };
    if (!SpinUntil(locked)) mutex->Lock();
  }
  SpinningLock(const SpinningLock&) = delete;
  SpinningLock& operator=(const SpinningLock&) = delete;
  ~SpinningLock() ABSL_UNLOCK_FUNCTION() { mutex_->Unlock(); }

 private:
  absl::Mutex* const mutex_;
};

}  // namespace blasd
