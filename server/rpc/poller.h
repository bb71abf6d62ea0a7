// Watches the network when no handler does.
#pragma once

#include <grpcpp/completion_queue.h>
#include <grpcpp/server_builder.h>

#include <memory>
#include <thread>

namespace blasd::server {

// The threads that wait in gRPC take turns at watching the sockets, and wake each other at every
// message to do so. This makes one thread the server's only idle one that takes part.
class Poller {
 public:
  // With a queue that is said to be polled often, gRPC's own threads leave the sockets alone.
  explicit Poller(grpc::ServerBuilder& builder)
      : queue_(builder.AddCompletionQueue(/*is_frequently_polled=*/true)) {}
  // The server must have been shut down.
  ~Poller() { queue_->Shutdown(); }

  // Call it once the server is built.
  void Start() {
    thread_ = std::jthread([this] {
      void* tag = nullptr;
      bool ok = false;
      queue_->Next(&tag, &ok);  // It has no events, so this returns at its shutdown.
    });
  }

 private:
  const std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  std::jthread thread_;
};

}  // namespace blasd::server
