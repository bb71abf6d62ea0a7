// The GPU kernels, as the host sees them.
#pragma once

#include <cstdint>

#include "kernels/pass.h"
#include "kernels/program.h"

namespace blasd::kernels {

// Every kernel takes the run's table and the index of its launch, and nothing else. So a HIP graph
// never needs an update.
using Kernel = void (*)(RunTable* table, int launch);

Kernel KernelFor(const Launch& launch);

// The dynamic shared memory to launch it with.
uint32_t SharedBytesFor(const Launch& launch);

// One block of each moves a table along its Route: the first takes the host's copy, and the second
// the device's.
Kernel Fetcher();
Kernel Deliverer();

}  // namespace blasd::kernels
