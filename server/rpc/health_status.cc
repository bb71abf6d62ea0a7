#include "server/rpc/health_status.h"

#include <grpcpp/health_check_service_interface.h>

namespace blasd::server {

void HealthStatus::Attach(grpc::HealthCheckServiceInterface& service) {
  const absl::MutexLock lock(&mutex_);
  service.SetServingStatus("blasd.v1.BlasService", serving_);
  services_.push_back(&service);
  Publish();
}

bool HealthStatus::Set(bool serving) {
  const absl::MutexLock lock(&mutex_);
  if (ended_ || serving == serving_) return false;
  serving_ = serving;
  Publish();
  return true;
}

void HealthStatus::End() {
  const absl::MutexLock lock(&mutex_);
  if (ended_) return;
  ended_ = true;
  serving_ = false;
  Publish();
}

bool HealthStatus::serving() const {
  const absl::MutexLock lock(&mutex_);
  return serving_;
}

void HealthStatus::Publish() const {
  for (grpc::HealthCheckServiceInterface* service : services_) service->SetServingStatus(serving_);
}

}  // namespace blasd::server
