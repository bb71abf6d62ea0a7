// OpenBLAS at its best: its data in huge pages, and shared out among as many threads as blasd has.
// Left to itself, it would run most of these routines on one.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "bench/host_data.h"
#include "blasd/operation.h"

namespace blasd::bench {

// On a processor that it does not know, OpenBLAS falls back to kernels for the Pentium 4. It
// chooses as it loads, so in that case this starts the program again with better kernels named.
void RestartForOpenBlas(char** argv);

// Its version, and the processor that it took this one for.
std::string DescribeOpenBlas();

// Each call restores `y`, which must outlive it, runs a job once, and gives the seconds.
using OpenBlasJob = std::function<double()>;

// A routine with one operand takes `y`.
OpenBlasJob OpenBlasRoutine(Op op, const HostArray& x, const HostArray& y, int64_t n);
// scal + nrm2 + iamax on each f32 row in turn, so that the row stays in cache.
OpenBlasJob OpenBlasChain(const HostArray& y, const Piece& rows);

}  // namespace blasd::bench
