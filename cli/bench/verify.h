// The data of `blasd bench`, and the check of its results against the reference of conformance/.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "blasd/buffer.h"
#include "blasd/outcome.h"
#include "cli/bench/call.h"

namespace blasd::cli {

enum class Role : uint8_t { kX, kY };

// Each element is a function of its index, so the host keeps no copy.
ChunkSource BenchData(DType type, Role role);

// After one run of `call` on buffers filled by BenchData: INTERNAL_ERROR, naming the first wrong
// number, unless the results and the written buffer, gaps included, are as they should be.
absl::Status Verify(const BenchCall& call, const Outcome& outcome, const Buffer& x,
                    const Buffer& y);

}  // namespace blasd::cli
