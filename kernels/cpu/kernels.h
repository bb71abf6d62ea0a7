// The CPU's counterpart of the GPU kernels. It interprets the same tables.
#pragma once

#include <cstdint>

#include "kernels/program.h"
#include "kernels/run_table.h"

namespace blasd::kernels::cpu {

// The units that launch `index` has to run: none if it is stopped or idle, which it then notes.
int64_t BeginLaunch(RunTable& table, int index);

// Runs units [begin, end) of a launch. Other threads may run others at the same time, and the
// results do not depend on how they are shared out.
void RunUnits(RunTable& table, int index, DType type, int64_t begin, int64_t end);

// Follows the last of a launch's units, if it had any.
void EndLaunch(RunTable& table, int index, DType type);

// "AVX2", for one.
const char* SimdTarget();

}  // namespace blasd::kernels::cpu
