#include "proto/wire/call_queue.h"

#include "contract/spin.h"

namespace blasd::wire {

CallQueue::~CallQueue() {
  queue_.Shutdown();
  void* tag = nullptr;
  for (bool ok = false; queue_.Next(&tag, &ok);) {
  }
}

void* CallQueue::Begin(Operation operation) {
  const absl::MutexLock lock(&mutex_);
  State& state = StateOf(operation);
  state.in_flight = true;
  return &state;
}

bool CallQueue::Await(Operation operation, bool soon) {
  const absl::MutexLock lock(&mutex_);
  const State& state = StateOf(operation);
  const auto may_go_on = [&] {
    mutex_.AssertReaderHeld();
    return !state.in_flight || !taking_event_;
  };
  while (true) {
    mutex_.Await(absl::Condition(&may_go_on));
    if (!state.in_flight) return state.ok;
    TakeEvent(soon && Spins() ? Wait::kSpinThenSleep : Wait::kSleep);
  }
}

bool CallQueue::IsInFlight(Operation operation) {
  const absl::MutexLock lock(&mutex_);
  while (!taking_event_ && TakeEvent(Wait::kNot)) {
  }
  return StateOf(operation).in_flight;
}

bool CallQueue::TakeEvent(Wait wait) {
  taking_event_ = true;
  mutex_.Unlock();
  void* tag = nullptr;
  bool ok = false;
  const auto poll = [&] {
    return queue_.AsyncNext(&tag, &ok, gpr_inf_past(GPR_CLOCK_MONOTONIC)) ==
           grpc::CompletionQueue::GOT_EVENT;
  };
  const bool taken = wait == Wait::kNot ? poll()
                                        : (wait == Wait::kSpinThenSleep && SpinUntil(poll)) ||
                                              queue_.Next(&tag, &ok);
  mutex_.Lock();
  if (taken) *static_cast<State*>(tag) = {.ok = ok};
  taking_event_ = false;
  return taken;
}

}  // namespace blasd::wire
