// Clocks, medians, and loops over all the cores.
#pragma once

#include <chrono>
#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace blasd::bench {

class Timer {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

// The wall time of one call.
absl::StatusOr<double> Time(absl::FunctionRef<absl::Status()> work);

// The sample that this share of them lie below.
double Quantile(std::vector<double> samples, double share);

// The median of `runs` calls of `measure`, after about a seventh as many to warm up.
absl::StatusOr<double> Median(int runs, absl::FunctionRef<absl::StatusOr<double>()> measure);

// The cores that this process may use, which is how many threads the CPU back end has.
int Cores();

// Calls `body(begin, end)` for each stretch of `share` in [0, count), on all cores.
void InShares(int64_t count, int64_t share, absl::FunctionRef<void(int64_t, int64_t)> body);

// Calls `body(i)` for each i below `threads`, all at once. Gives the seconds from when every thread
// is ready until the last call has returned.
double TimeTogether(int threads, absl::FunctionRef<void(int)> body);

}  // namespace blasd::bench
