#include "server/rpc/poller.h"

#include <chrono>

namespace blasd::server {
namespace {

// The most that a call goes unseen, while the handler that was spinning is at work.
constexpr std::chrono::microseconds kGlancePeriod(200);

}  // namespace

void Poller::Start() {
  thread_ = std::jthread([this] { Watch(); });
}

void Poller::StandAside() {
  asked_again_ = true;
  if (!aside_.exchange(true)) alarm_.Set(queue_.get(), gpr_inf_past(GPR_CLOCK_MONOTONIC), this);
}

void Poller::Watch() {
  void* tag = nullptr;
  for (bool ok = false; queue_->Next(&tag, &ok); aside_ = false) {
    while (asked_again_.exchange(false)) {
      std::this_thread::sleep_for(kGlancePeriod);
      queue_->AsyncNext(&tag, &ok, gpr_inf_past(GPR_CLOCK_MONOTONIC));
    }
  }
}

}  // namespace blasd::server
