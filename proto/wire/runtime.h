// The lifetime of gRPC itself, which both ends must extend.
#pragma once

#include <grpc/grpc.h>

#include <mutex>

namespace blasd::wire {

// gRPC shuts down when its last channel or server goes. If a write has recently had to wait, as in
// any large transfer, that blocks for up to ten seconds on an idle poller (seen in 1.51). A
// reference that is never dropped prevents it. Thread-safe.
inline void KeepGrpcRunning() {
  static std::once_flag once;
  std::call_once(once, grpc_init);
}

}  // namespace blasd::wire
