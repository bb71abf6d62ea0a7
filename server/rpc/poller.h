// Watches the network when no handler does.
#pragma once

#include <grpcpp/alarm.h>
#include <grpcpp/completion_queue.h>
#include <grpcpp/server_builder.h>

#include <atomic>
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
  void Start();

  // For a handler that is about to spin on the sockets, and would otherwise have to wait for this
  // thread to wake. The poller only glances at them until such calls stop. Thread-safe.
  void StandAside();

 private:
  void Watch();

  const std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  grpc::Alarm alarm_;  // The queue's only event.
  std::atomic<bool> aside_ = false;
  std::atomic<bool> asked_again_ = false;
  std::jthread thread_;
};

}  // namespace blasd::server
