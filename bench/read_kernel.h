// The plainest kernel that reads memory: no reduction can be faster.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/hip/vendor.h"

namespace blasd::bench {

// Each thread issues a few 16-byte loads at once, `rounds` times. `size` is a multiple of 1 MiB.
hipError_t EnqueueRead(std::byte* data, int64_t size, int rounds, hipStream_t stream);

}  // namespace blasd::bench
