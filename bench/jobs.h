// The jobs of the K rows. Each is timed, and then its results are checked.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "bench/harness.h"

namespace blasd::bench {

struct Measurement {
  double seconds = 0;
  int64_t reads = 0;  // The bytes that the job has to move, whatever the planner made of it.
  int64_t writes = 0;
  std::optional<Peer> vendor;
};

// Each takes the harness's operand as rows of `n`, or as one vector if that is 0.
using JobFunction = absl::StatusOr<Measurement> (*)(Harness& harness, int64_t n);

// One reduction whose result is real or an integer.
absl::StatusOr<Measurement> ReduceRows(Op op, Harness& harness, int64_t n);
template <Op kOp>
absl::StatusOr<Measurement> ReduceRows(Harness& harness, int64_t n) {
  return ReduceRows(kOp, harness, n);
}

absl::StatusOr<Measurement> NormAndIamax(Harness& harness, int64_t n);
absl::StatusOr<Measurement> NormAndIamaxOfColumns(Harness& harness, int64_t n);
absl::StatusOr<Measurement> ScaleNormAndIamax(Harness& harness, int64_t n);
absl::StatusOr<Measurement> NormalizeRows(Harness& harness, int64_t n);
absl::StatusOr<Measurement> NearestRow(Harness& harness, int64_t n);

// Over tensors with the sizes of GPT-2's, or as much smaller as the operand is than 1 GiB. It
// ignores `n`.
absl::StatusOr<Measurement> ClipModel(Harness& harness, int64_t n);

}  // namespace blasd::bench
