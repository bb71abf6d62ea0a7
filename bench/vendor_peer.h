// The GPU vendor's own BLAS, at its best.
#pragma once

#include <optional>

#include "bench/bare_device.h"
#include "bench/gpu_timer.h"

namespace blasd::bench {

// The faster of plain calls and a captured graph of them, over the timer's operand.
std::optional<Peer> TimeVendorBlas(const GpuTimer& timer, int runs, const VendorJob& job);

}  // namespace blasd::bench
