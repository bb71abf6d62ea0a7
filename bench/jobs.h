// The jobs of the speed table. Each is timed, and then its results are checked.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "bench/rig.h"

namespace blasd::bench {

struct Measurement {
  double seconds = 0;
  int64_t reads = 0;  // The bytes that the job has to move, whatever the planner made of it.
  int64_t writes = 0;
  std::optional<Peer> vendor;
};

// Each takes the rig's operand as rows of `n`, or as one vector if that is 0.
using JobFunction = absl::StatusOr<Measurement> (*)(Rig& rig, int64_t n);

absl::StatusOr<Measurement> Norm(Rig& rig, int64_t n);
absl::StatusOr<Measurement> NormAndPeak(Rig& rig, int64_t n);
absl::StatusOr<Measurement> NormAndPeakOfColumns(Rig& rig, int64_t n);
absl::StatusOr<Measurement> ScaleNormAndPeak(Rig& rig, int64_t n);
absl::StatusOr<Measurement> NormalizeRows(Rig& rig, int64_t n);
absl::StatusOr<Measurement> NearestRow(Rig& rig, int64_t n);

// Over tensors with the sizes of GPT-2's, or as much smaller as the operand is than 1 GiB. It
// ignores `n`.
absl::StatusOr<Measurement> ClipModel(Rig& rig, int64_t n);

// Whether `got` is the first `count` elements of `x` after a clip to norm 1 that found `norm`.
absl::Status ExpectClipped(const HostArray& x, int64_t count, const HostArray& got,
                           const HostArray& norm);

}  // namespace blasd::bench
