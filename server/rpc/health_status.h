// The daemon's health, in one place for every server that reports it.
#pragma once

#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"

namespace grpc {
class HealthCheckServiceInterface;
}

namespace blasd::server {

// Starts as SERVING. Thread-safe. Callers of Watch hear of each change.
class HealthStatus {
 public:
  // `service` must live until End is called.
  void Attach(grpc::HealthCheckServiceInterface& service) ABSL_LOCKS_EXCLUDED(mutex_);

  // Returns whether that changed anything.
  bool Set(bool serving) ABSL_LOCKS_EXCLUDED(mutex_);
  // NOT_SERVING for good.
  void End() ABSL_LOCKS_EXCLUDED(mutex_);

  bool serving() const ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  void Publish() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  mutable absl::Mutex mutex_;
  std::vector<grpc::HealthCheckServiceInterface*> services_ ABSL_GUARDED_BY(mutex_);
  bool serving_ ABSL_GUARDED_BY(mutex_) = true;
  bool ended_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace blasd::server
