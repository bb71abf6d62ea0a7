// Random operands, and the host's own answers for them. Everything here uses all cores.
#pragma once

#include <complex>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "blasd/buffer.h"
#include "blasd/graph_spec.h"
#include "blasd/outcome.h"
#include "conformance/host_array.h"

namespace blasd::bench {

using conformance::HostArray;
using conformance::Number;

// Uniform in (-1, 1). With `half_zeros`, each element is zero on the toss of a coin.
HostArray RandomArray(DType type, int64_t length, bool half_zeros = false, uint64_t seed = 0);

// Bytes in huge pages, as the CPU back end's buffers are. They start with any content.
class HostMemory {
 public:
  explicit HostMemory(int64_t size);
  std::span<std::byte> bytes() const { return {start_.get(), size_}; }

 private:
  std::unique_ptr<std::byte, decltype(&std::free)> start_;
  size_t size_;
};

absl::StatusOr<HostArray> Download(const Buffer& buffer);

// The reductions of some consecutive elements of an item. Long doubles keep 11 bits more than any
// answer needs.
struct Sums {
  long double squares = 0;
  long double magnitudes = 0;
  std::complex<long double> dot;  // With the same elements of `y`, if there is one.
  double peak = -1;
  double trough = INFINITY;
  int64_t peak_at = 0;  // From 1, as is the next.
  int64_t trough_at = 0;

  double norm() const { return static_cast<double>(std::sqrt(squares)); }
};

// Calls `take` once for each item of a piece that has a stride, from any thread.
void Measure(const HostArray& x, const Piece& piece, const HostArray* y,
             absl::FunctionRef<void(int64_t item, const Sums&)> take);
// The same for the first `n` elements as one item.
Sums MeasureVector(const HostArray& x, int64_t n, const HostArray* y = nullptr);

struct Tolerance {
  double ulps = 0;
  double slack = 0;  // Absolute, for a sum that cancels.
};

// The contract's, for nrm2 and asum of this type.
Tolerance NormTolerance(DType type);

// Whether `got` is `want`, to within a tolerance in a result of this type.
absl::Status Expect(const char* what, DType type, Number got, Number want,
                    Tolerance tolerance = {});

// The same for the first `count` elements of an array.
absl::Status Expect(const char* what, const HostArray& got, int64_t count,
                    absl::FunctionRef<Number(int64_t)> want, Tolerance tolerance = {});

// Whether these are the nrm2, and the iamax unless that is null, of each item.
absl::Status ExpectNormsAndPeaks(const HostArray& x, const Piece& piece, const HostArray& norms,
                                 const HostArray* peaks);

// An output that came back in a reply.
absl::StatusOr<HostArray> OutputOf(const Outcome& outcome, int index);

}  // namespace blasd::bench
