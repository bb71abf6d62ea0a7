// OpenBLAS at its best: its data in huge pages, and shared out among as many threads as blasd has.
// Left to itself, it would run most of these routines on one.
#pragma once

#include <cstdint>
#include <string>

#include "bench/reference.h"
#include "bench/report.h"
#include "blasd/operation.h"

namespace blasd::bench {

// Its version, and the processor that it took this one for.
std::string DescribeOpenBlas();

// Each restores `y`, which is the operand of a routine that has one, before every run.
Peer TimeOpenBlas(Op op, const HostArray& x, const HostArray& y, int64_t n, int runs);
// scal + nrm2 + iamax on each f32 row in turn, so that the row stays in cache.
Peer TimeOpenBlasChain(const HostArray& y, const Piece& rows, int runs);

}  // namespace blasd::bench
