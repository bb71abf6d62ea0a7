// The GPU vendor's own BLAS, at its best.
#pragma once

#include <optional>

#include "bench/stopwatch.h"
#include "bench/yardstick.h"

namespace blasd::bench {

// The faster of plain calls and a captured graph of them, over the watch's operand.
std::optional<Peer> TimeVendorBlas(const Stopwatch& watch, int runs, const VendorJob& job);

}  // namespace blasd::bench
