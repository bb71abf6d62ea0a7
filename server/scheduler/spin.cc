#include "server/scheduler/spin.h"

#include <chrono>
#include <thread>

namespace blasd::server {

bool SpinUntil(absl::FunctionRef<bool()> ready) {
  // With few cores, a thread that spins takes the core of the one that it waits for.
  constexpr unsigned kMinCores = 8;
  static const std::chrono::microseconds kSpinFor(
      std::thread::hardware_concurrency() >= kMinCores ? 100 : 0);
  if (ready()) return true;
  const auto give_up = std::chrono::steady_clock::now() + kSpinFor;
  while (std::chrono::steady_clock::now() < give_up) {
    std::this_thread::yield();
    if (ready()) return true;
  }
  return false;
}

void LockBriefly(absl::Mutex& mutex) ABSL_NO_THREAD_SAFETY_ANALYSIS {
  const auto locked = [&]() ABSL_NO_THREAD_SAFETY_ANALYSIS { return mutex.TryLock(); };
  if (!SpinUntil(locked)) mutex.Lock();
}

}  // namespace blasd::server
