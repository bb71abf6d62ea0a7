#include "server/rpc/poller.h"

#include <chrono>

#include "contract/spin.h"

namespace blasd::server {
namespace {

// The longest that a new call waits to be noticed while a handler has the sockets.
constexpr std::chrono::microseconds kYieldedPollPeriod(200);

}  // namespace

void Poller::Start() {
  thread_ = std::jthread([this] { Poll(); });
}

void Poller::YieldSockets() {
  if (!Spins()) return;
  asked_again_ = true;
  if (!yielding_.exchange(true)) {
    alarm_.Set(queue_.get(), gpr_inf_past(GPR_CLOCK_MONOTONIC), &on_alarm_);
  }
}

void Poller::Poll() {
  void* tag = nullptr;
  for (bool ok = false; queue_->Next(&tag, &ok);) (*static_cast<Callback*>(tag))(ok);
}

void Poller::PollNowAndThen() {
  void* tag = nullptr;
  bool ok = false;
  while (asked_again_.exchange(false)) {
    std::this_thread::sleep_for(kYieldedPollPeriod);
    while (queue_->AsyncNext(&tag, &ok, gpr_inf_past(GPR_CLOCK_MONOTONIC)) ==
           grpc::CompletionQueue::GOT_EVENT) {
      (*static_cast<Callback*>(tag))(ok);
    }
  }
  yielding_ = false;
}

}  // namespace blasd::server
