#include "contract/spin.h"

#include <chrono>
#include <cstdlib>
#include <string_view>
#include <thread>

namespace blasd {
namespace {

using Clock = std::chrono::steady_clock;

// With few cores, a thread that spins takes the core of the one that it waits for.
constexpr unsigned kMinCores = 8;
constexpr std::chrono::microseconds kSpinFor(100);
// Yielding is a system call, which takes longer than a SpinningLock is held.
constexpr std::chrono::microseconds kYieldAfter(5);

}  // namespace

bool Spins() {
  static const bool kSpins = [] {
    const char* setting = std::getenv("BLASD_SPIN");
    if (setting == nullptr || *setting == '\0') {
      return std::thread::hardware_concurrency() >= kMinCores;
    }
    return std::string_view(setting) != "0";
  }();
  return kSpins;
}

bool SpinUntil(absl::FunctionRef<bool()> ready) {
  if (ready()) return true;
  if (!Spins()) return false;
  const Clock::time_point start = Clock::now();
  for (Clock::duration spun{}; spun < kSpinFor; spun = Clock::now() - start) {
    if (spun > kYieldAfter) std::this_thread::yield();
    if (ready()) return true;
  }
  return false;
}

}  // namespace blasd
