// Watches the network when no handler does.
#pragma once

#include <grpcpp/alarm.h>
#include <grpcpp/completion_queue.h>
#include <grpcpp/server_builder.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <thread>

namespace blasd::server {

// Of the threads that wait in gRPC, one watches all the sockets, and wakes the thread that a
// message is for. That costs a small job more than its run does. So this is the server's only idle
// thread that watches, and it steps aside while a stream is busy, whose handler then reads for
// itself.
class Poller {
 public:
  // With a queue that is said to be polled often, gRPC's own threads leave the sockets alone.
  explicit Poller(grpc::ServerBuilder& builder)
      : queue_(builder.AddCompletionQueue(/*is_frequently_polled=*/true)) {}
  // The server must have been shut down.
  ~Poller();

  // Call it once the server is built.
  void Start() { thread_ = std::thread(&Poller::KeepPolling, this); }

  // Says that the caller will soon wait in gRPC again. Thread-safe, and usually one load.
  void StepAside();

 private:
  enum class State : uint8_t { kPolling, kAskedAside, kAside };

  void KeepPolling();

  const std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  grpc::Alarm alarm_;  // The queue's only event.
  std::atomic<State> state_ = State::kPolling;
  std::thread thread_;
};

}  // namespace blasd::server
