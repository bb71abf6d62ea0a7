#include "server/rpc/poller.h"

#include <chrono>

#include "server/scheduler/spin.h"

namespace blasd::server {
namespace {

// A call may wait twice this long to be seen, if it comes while every handler is at work.
constexpr std::chrono::microseconds kNap(250);

}  // namespace

Poller::~Poller() {
  queue_->Shutdown();
  if (thread_.joinable()) thread_.join();
}

void Poller::StepAside() {
  static const bool kOn = Tune("TUNE_ASIDE", 1) != 0;
  if (!kOn) return;
  if (state_ != State::kAskedAside && state_.exchange(State::kAskedAside) == State::kPolling) {
    alarm_.Set(queue_.get(), gpr_inf_past(GPR_CLOCK_MONOTONIC), this);
  }
}

void Poller::KeepPolling() {
  void* tag = nullptr;
  bool ok = false;
  while (queue_->Next(&tag, &ok)) {
    State aside = State::kAside;
    do {
      state_ = aside = State::kAside;
      std::this_thread::sleep_for(kNap);
      if (queue_->AsyncNext(&tag, &ok, gpr_inf_past(GPR_CLOCK_MONOTONIC)) ==
          grpc::CompletionQueue::SHUTDOWN)
        return;
    } while (!state_.compare_exchange_strong(aside, State::kPolling));
  }
}

}  // namespace blasd::server
