// Works through one sweep, tile after tile.
#pragma once

#include <cstdint>
#include <functional>

#include "absl/status/status.h"
#include "blasd/client.h"
#include "cli/stream/program.h"
#include "cli/stream/report.h"

namespace blasd::stream {

// How much there is to do in a sweep, in the units that it reports.
double WorkOf(const Program& program, const Sweep& sweep);

// Fills the stores of the values that the sweep computes. With a `report`, its jobs are checked.
// After each tile it calls `did` with the work done, and stops if that fails.
absl::Status RunSweep(const Client& client, const Program& program, const Sweep& sweep,
                      Report* report, const std::function<absl::Status(double)>& did);

}  // namespace blasd::stream
