// What both ends must set up in gRPC itself.
#pragma once

#include <grpc/grpc.h>

#include <mutex>

#include "absl/synchronization/mutex.h"

namespace blasd::wire {

// Over TCP, each end pings a silent peer this often, so that calls end when a machine vanishes.
inline constexpr int kKeepaliveMs = 30'000;
// A server cuts off a client that pings more often than this.
inline constexpr int kMinPingIntervalMs = 10'000;

// gRPC shuts down when its last channel or server goes. If a write has recently had to wait, as in
// any large transfer, that blocks for up to ten seconds on an idle poller (seen in 1.51). A
// reference that is never dropped prevents it. Thread-safe.
inline void KeepGrpcRunning() {
  static std::once_flag once;
  std::call_once(once, [] {
#ifdef NDEBUG
    // Debian builds Abseil with this debugging aid on. It sends every lock, gRPC's too, through one
    // global table, and makes each cost three times as much.
    absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
#endif
    grpc_init();
  });
}

}  // namespace blasd::wire
