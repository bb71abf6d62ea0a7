// Small jobs: nrm2 + iamax of 1024 elements, on a stream. S1, S2 and S6 send each one whole.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "bench/baseline.h"
#include "bench/process.h"
#include "bench/report.h"
#include "bench/settings.h"

namespace blasd::bench {

struct Servers {
  const Settings& settings;
  const RemoteDaemon& daemon;
  const Baseline& baseline;
};

enum class SmallJobs : uint8_t {
  kRead,
  kReadBesideWrites,  // Meanwhile another client writes a named buffer without pause.
  kWrite,             // Each job also negates its vector.
  kWriteNamed,        // That is a named buffer, and so is being saved.
};
absl::StatusOr<Figure> RoundTrip(SmallJobs kind, const Servers& servers);
absl::StatusOr<Figure> PipelinedRate(SmallJobs kind, const Servers& servers);
absl::StatusOr<Figure> TailBesideLargeJobs(const Servers& servers);

// The median seconds for the same job, prepared.
absl::StatusOr<double> TimePreparedRoundTrip(const RemoteDaemon& daemon);

}  // namespace blasd::bench
