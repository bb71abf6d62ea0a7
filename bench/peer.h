// The vendor's own BLAS, on the jobs that it can do without a call for each row.
#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "bench/stopwatch.h"
#include "conformance/host_array.h"

namespace blasd::bench {

struct PeerRun {
  double seconds = 0;
  double norm = 0;
};

// Times nrm2 of `x`, or with an alpha scal + nrm2 + iamax, with results left on the device. Empty
// in a build that has no such library.
absl::StatusOr<std::optional<PeerRun>> TimePeer(Stopwatch& watch, const conformance::HostArray& x,
                                                std::optional<float> alpha);

}  // namespace blasd::bench
