// grpc.health.v1.Health, for the server that runs jobs.
#pragma once

#include <grpcpp/health_check_service_interface.h>

#include <map>
#include <string>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "engine/memory/quota.h"
#include "grpc/health/v1/health.grpc.pb.h"

namespace blasd::server {

// gRPC's own starts a thread for every second core, and they all take turns at polling the sockets;
// see Poller. This one has a thread only for each call of Watch. Thread-safe.
class HealthService final : public grpc::health::v1::Health::Service,
                            public grpc::HealthCheckServiceInterface {
 public:
  using Request = grpc::health::v1::HealthCheckRequest;
  using Response = grpc::health::v1::HealthCheckResponse;

  grpc::Status Check(grpc::ServerContext* context, const Request* request,
                     Response* response) override;
  grpc::Status Watch(grpc::ServerContext* context, const Request* request,
                     grpc::ServerWriter<Response>* writer) override;

  void SetServingStatus(const std::string& service, bool serving) override;
  void SetServingStatus(bool serving) override;
  void Shutdown() override;

 private:
  static constexpr int kMaxWatchCalls = 4096;

  Response::ServingStatus StatusOf(const std::string& service) const
      ABSL_SHARED_LOCKS_REQUIRED(mutex_);

  engine::Quota watch_calls_{engine::Quota::Kind::kCount, "calls of Watch", kMaxWatchCalls};
  absl::Mutex mutex_;
  std::map<std::string, bool> serving_ ABSL_GUARDED_BY(mutex_) = {{"", true}};
  bool shut_down_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace blasd::server
