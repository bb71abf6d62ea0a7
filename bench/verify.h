// Compares large results with the host reference of conformance/, on all cores.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "bench/host_data.h"
#include "blasd/graph_spec.h"
#include "conformance/reference.h"

namespace blasd::bench {

using conformance::Estimate;

// Calls `take` once for each item of `piece`, from any thread, with the answer of each of `ops`.
// The piece has a stride. Paired operations take `y`, from its start, with every item.
void ReduceItems(const std::vector<Op>& ops, const HostArray& x, const Piece& piece,
                 const HostArray* y,
                 absl::FunctionRef<void(int64_t item, std::span<const Estimate>)> take);

// One reduction of the first `n` elements.
Estimate ReduceVector(Op op, const HostArray& x, int64_t n, const HostArray* y = nullptr);

// A real number of `type`, give or take so many ulps.
Estimate WithinUlps(double ulps, DType type, long double exact);

// DATA_LOSS, naming a wrong one, unless the first `count` numbers of `got` are as wanted.
absl::Status Expect(const char* what, const HostArray& got, int64_t count,
                    absl::FunctionRef<Estimate(int64_t)> want);
// The same for the first alone.
absl::Status Expect(const char* what, const HostArray& got, const Estimate& want);

// Whether each of `got` holds, for every item, the result of the same one of `ops`.
absl::Status ExpectReductions(const std::vector<Op>& ops, const HostArray& x, const Piece& piece,
                              std::span<const HostArray> got);

// Whether `got` is the first `count` elements of `x` after scal by `alpha`.
absl::Status ExpectScaled(const HostArray& x, int64_t count, double alpha, const HostArray& got);

// Whether `got` is those elements after a clip to norm 1 that found `norm`.
absl::Status ExpectClipped(const HostArray& x, int64_t count, const HostArray& got,
                           const HostArray& norm);

}  // namespace blasd::bench
