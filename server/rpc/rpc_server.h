// A gRPC server with standard health and reflection, and usually blasd's service.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/rpc/health_status.h"
#include "server/rpc/service_context.h"

namespace grpc {
class Channel;
}  // namespace grpc

namespace blasd::server {

// Thread-safe. `health` must be ended before it is destroyed.
class RpcServer {
 public:
  // `ports` are HOST:PORT addresses.
  static absl::StatusOr<std::unique_ptr<RpcServer>> Start(const ServiceContext& context,
                                                          HealthStatus& health,
                                                          const std::vector<std::string>& ports);
  // For probes that have no certificate.
  static absl::StatusOr<std::unique_ptr<RpcServer>> StartHealthAlone(HealthStatus& health,
                                                                     const std::string& port);

  struct Parts;
  explicit RpcServer(std::unique_ptr<Parts> parts);
  // Gives calls in flight a moment to finish, cancels the rest, and waits for their handlers.
  ~RpcServer();

  // Serves a connected, non-blocking socket, and closes it in the end.
  void Adopt(int connection);
  std::shared_ptr<grpc::Channel> InProcessChannel();

 private:
  const std::unique_ptr<Parts> parts_;
};

// Sends gRPC's own messages, such as those about refused handshakes, to the daemon's log.
void AdoptGrpcLog();

}  // namespace blasd::server
