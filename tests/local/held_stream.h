// The stand-in and a real GPU each implement this in their own way.
#pragma once

#include <memory>

#include "kernels/hip/vendor.h"

namespace blasd {

// Until the result is dropped, work that is queued on `stream` stays there, as behind a long
// kernel.
std::shared_ptr<void> HoldStream(hipStream_t stream);

}  // namespace blasd
