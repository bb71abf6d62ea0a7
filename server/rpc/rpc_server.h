// The gRPC server: blasd's service, standard health and reflection.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "server/engine/engine.h"

namespace grpc {
class Channel;
class Server;
class Service;
}  // namespace grpc

namespace blasd::server {

// It opens no port: connections are handed to it. Thread-safe. `engine` must outlive it.
class RpcServer {
 public:
  // Health starts as SERVING.
  static absl::StatusOr<std::unique_ptr<RpcServer>> Start(Engine& engine);

  RpcServer(std::unique_ptr<grpc::Service> service, std::unique_ptr<grpc::Server> server);
  // Stops.
  ~RpcServer();

  // Serves a connected, non-blocking socket, and closes it in the end.
  void Adopt(int connection);
  std::shared_ptr<grpc::Channel> InProcessChannel();

  // Turns health to NOT_SERVING for good, and tells its watchers.
  void ReportNotServing();

  // Gives calls in flight a moment to finish, cancels the rest, and waits for their handlers.
  void Stop();

 private:
  const std::unique_ptr<grpc::Service> service_;
  const std::unique_ptr<grpc::Server> server_;
};

}  // namespace blasd::server
