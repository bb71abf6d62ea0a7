#include "bench/timing.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include "blasd/error.h"

namespace blasd::bench {

absl::StatusOr<double> Time(absl::FunctionRef<absl::Status()> work) {
  const Timer timer;
  BLASD_RETURN_IF_ERROR(work());
  return timer.seconds();
}

double Quantile(std::vector<double> samples, double share) {
  std::ranges::sort(samples);
  return samples[static_cast<size_t>(share * static_cast<double>(samples.size()))];
}

absl::StatusOr<double> Median(int runs, absl::FunctionRef<absl::StatusOr<double>()> measure) {
  std::vector<double> samples;
  for (int run = -(runs + 6) / 7; run < runs; ++run) {
    BLASD_ASSIGN_OR_RETURN(const double sample, measure());
    if (run >= 0) samples.push_back(sample);
  }
  return Quantile(samples, 0.5);
}

int Cores() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

void InShares(int64_t count, int64_t share, absl::FunctionRef<void(int64_t, int64_t)> body) {
  std::atomic<int64_t> next = 0;
  std::vector<std::jthread> threads(std::min<int64_t>(Cores(), (count + share - 1) / share));
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int64_t at = next.fetch_add(share); at < count; at = next.fetch_add(share)) {
        body(at, std::min(at + share, count));
      }
    });
  }
}

double TimeTogether(int threads, absl::FunctionRef<void(int)> body) {
  const Timer timer;
  std::vector<double> starts(threads);
  std::vector<double> ends(threads);
  std::atomic<int> ready = 0;
  std::vector<std::jthread> team;
  for (int i = 0; i < threads; ++i) {
    team.emplace_back([&, i] {
      for (++ready; ready < threads;) std::this_thread::yield();
      starts[i] = timer.seconds();
      body(i);
      ends[i] = timer.seconds();
    });
  }
  team.clear();
  return std::ranges::max(ends) - std::ranges::min(starts);
}

}  // namespace blasd::bench
