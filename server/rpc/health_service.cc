#include "server/rpc/health_service.h"

#include "engine/scheduler/scheduler.h"

namespace blasd::server {

grpc::Status HealthService::Check(grpc::ServerContext* /*context*/, const Request* request,
                                  Response* response) {
  const absl::MutexLock lock(&mutex_);
  response->set_status(StatusOf(request->service()));
  if (response->status() != Response::SERVICE_UNKNOWN) return grpc::Status::OK;
  return {grpc::NOT_FOUND, "the daemon has no such service"};
}

grpc::Status HealthService::Watch(grpc::ServerContext* context, const Request* request,
                                  grpc::ServerWriter<Response>* writer) {
  const absl::StatusOr<engine::Charge> slot = watch_calls_.Take();
  if (!slot.ok()) return {grpc::RESOURCE_EXHAUSTED, "health has too many calls of Watch"};
  Response told;
  const auto changed = [&] {
    mutex_.AssertReaderHeld();
    return StatusOf(request->service()) != told.status();
  };
  while (!context->IsCancelled()) {
    const bool has_changed =
        mutex_.LockWhenWithTimeout(absl::Condition(&changed), engine::kAbandonedPollPeriod);
    told.set_status(StatusOf(request->service()));
    mutex_.Unlock();
    if (has_changed && !writer->Write(told)) break;
  }
  return grpc::Status::CANCELLED;
}

void HealthService::SetServingStatus(const std::string& service, bool serving) {
  const absl::MutexLock lock(&mutex_);
  serving_[service] = serving;
}

void HealthService::SetServingStatus(bool serving) {
  const absl::MutexLock lock(&mutex_);
  for (auto& [service, status] : serving_) status = serving;
}

void HealthService::Shutdown() {
  const absl::MutexLock lock(&mutex_);
  shut_down_ = true;
}

HealthService::Response::ServingStatus HealthService::StatusOf(const std::string& service) const {
  const auto found = serving_.find(service);
  if (found == serving_.end()) return Response::SERVICE_UNKNOWN;
  return found->second && !shut_down_ ? Response::SERVING : Response::NOT_SERVING;
}

}  // namespace blasd::server
