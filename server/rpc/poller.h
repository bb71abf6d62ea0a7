// The thread that polls the sockets while no handler does, and so notices new calls.
#pragma once

#include <grpcpp/alarm.h>
#include <grpcpp/completion_queue.h>
#include <grpcpp/server_builder.h>

#include <atomic>
#include <functional>
#include <memory>
#include <thread>

namespace blasd::server {

// All threads that wait in gRPC take turns at polling the sockets, and wake each other at every
// message to do so. With this, an idle server has only one such thread.
class Poller {
 public:
  // Every tag on the queue is the address of one of these. It runs on the poller's thread, and must
  // not block.
  using Callback = std::function<void(bool ok)>;

  // With a queue that is said to be polled often, gRPC's own threads leave the sockets alone.
  explicit Poller(grpc::ServerBuilder& builder)
      : queue_(builder.AddCompletionQueue(/*is_frequently_polled=*/true)) {}
  // The server must have been shut down, and its handlers have ended.
  ~Poller() { queue_->Shutdown(); }

  grpc::ServerCompletionQueue* queue() const { return queue_.get(); }

  // Call it once the server is built.
  void Start();

  // For a handler that is about to spin on the sockets, which it cannot poll while this thread
  // sleeps on them. Until such calls stop, this thread polls only now and then. It does nothing on
  // a host where threads do not spin. Thread-safe.
  void YieldSockets();

 private:
  void Poll();
  void PollNowAndThen();

  const std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  grpc::Alarm alarm_;  // Wakes the thread for YieldSockets.
  Callback on_alarm_ = [this](bool /*ok*/) { PollNowAndThen(); };
  std::atomic<bool> yielding_ = false;
  std::atomic<bool> asked_again_ = false;
  std::jthread thread_;
};

}  // namespace blasd::server
