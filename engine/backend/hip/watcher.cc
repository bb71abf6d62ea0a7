#include "engine/backend/hip/watcher.h"

#include <chrono>
#include <optional>
#include <utility>

namespace blasd::engine::hip {
namespace {

using Clock = std::chrono::steady_clock;

// Waking a thread takes longer than a small run. Once nothing has started or ended for this long,
// that adds little to any job's time.
constexpr std::chrono::milliseconds kSpinFor(1);
constexpr std::chrono::microseconds kNap(20);

}  // namespace

Watcher::Watcher(int streams) : flights_(streams), thread_([this] { Serve(); }) {}

Watcher::~Watcher() {
  stopping_ = true;
  Wake();
}

void Watcher::Wake() {
  ++wakes_;
  wakes_.notify_one();
}

void Watcher::Watch(int index, RunStream& stream, Backend::DoneCallback done) {
  flights_[index].done = std::move(done);
  flights_[index].stream = &stream;
  Wake();
}

bool Watcher::Land(Flight& flight) {
  std::optional<absl::StatusOr<RunResults>> result = flight.stream.load()->Poll();
  if (!result) return false;
  const Backend::DoneCallback done = std::move(flight.done);
  flight.stream = nullptr;
  done(*std::move(result));
  return true;
}

void Watcher::Serve() {
  uint32_t wakes = 0;
  Clock::time_point last_news;
  while (true) {
    const uint32_t before = std::exchange(wakes, wakes_);
    bool news = wakes != before;
    const bool stopping = stopping_;
    bool busy = false;
    for (Flight& flight : flights_) {
      if (flight.stream == nullptr) continue;
      busy = true;
      news |= Land(flight);
    }
    if (stopping && !busy) return;
    if (news) {
      last_news = Clock::now();
    } else if (Clock::now() - last_news < kSpinFor) {
      std::this_thread::yield();
    } else if (busy) {
      std::this_thread::sleep_for(kNap);
    } else {
      wakes_.wait(wakes);
    }
  }
}

}  // namespace blasd::engine::hip
