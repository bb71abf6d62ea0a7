#include "server/backend/hip/watcher.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/time/clock.h"

namespace blasd::server::hip {
namespace {

// Once nothing has happened for this long, a nap between polls adds little to any job's time.
constexpr absl::Duration kSpinFor = absl::Milliseconds(2);
constexpr absl::Duration kNap = absl::Microseconds(50);

}  // namespace

Watcher::Watcher() : thread_([this] { Serve(); }) {}

Watcher::~Watcher() {
  const absl::MutexLock lock(&mutex_);
  stopping_ = true;
}

void Watcher::Watch(RunStream& stream, Backend::DoneCallback done) {
  const absl::MutexLock lock(&mutex_);
  new_.push_back({&stream, std::move(done)});
}

void Watcher::Serve() {
  std::vector<Flight> flights;
  absl::Time last_start;
  while (true) {
    {
      const absl::MutexLock lock(&mutex_);
      if (flights.empty()) mutex_.Await(absl::Condition(this, &Watcher::HasNews));
      if (!new_.empty()) last_start = absl::Now();
      std::ranges::move(new_, std::back_inserter(flights));
      new_.clear();
    }
    if (flights.empty()) return;
    std::erase_if(flights, [](const Flight& flight) {
      std::optional<absl::StatusOr<RunResult>> result = flight.stream->Poll();
      if (!result) return false;
      flight.done(*std::move(result));
      return true;
    });
    if (!flights.empty() && absl::Now() - last_start > kSpinFor) {
      absl::SleepFor(kNap);
    } else {
      std::this_thread::yield();
    }
  }
}

}  // namespace blasd::server::hip
