// Operands and results in the host's memory.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "blasd/buffer.h"
#include "blasd/outcome.h"
#include "conformance/host_array.h"

namespace blasd::bench {

using conformance::HostArray;
using conformance::Number;

// What one thread takes on at a time.
inline constexpr int64_t kShareElements = 1 << 16;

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

// The outputs of a reply, which must have `count` of them, or else the job's error.
absl::StatusOr<std::vector<HostArray>> OutputsOf(const Outcome& outcome, size_t count);

}  // namespace blasd::bench
