// Random operands, and the host's own answers for them. Everything here uses all cores.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "blasd/graph_spec.h"
#include "conformance/host_array.h"

namespace blasd::bench {

using conformance::HostArray;

// Uniform in (-1, 1). With `half_zeros`, each element is zero on the toss of a coin.
HostArray RandomArray(DType type, int64_t length, bool half_zeros);

// For each item of a batch whose pieces all have a stride.
struct Figures {
  std::vector<double> norms;
  std::vector<double> peaks;  // 1-based positions.
  std::vector<double> dots;   // With the query, if there is one.
};

Figures Measure(const HostArray& x, const Batch& batch, const HostArray* query = nullptr);

// Whether each got[i] is within `ulps` of want(i), plus `slack`.
absl::Status Compare(const char* what, const HostArray& got, int64_t count,
                     absl::FunctionRef<double(int64_t)> want, double ulps, double slack = 0);

}  // namespace blasd::bench
