// Works through one phase, tile after tile.
#pragma once

#include <functional>

#include "absl/status/status.h"
#include "blasd/client.h"
#include "cli/stream/phases.h"
#include "cli/stream/report.h"

namespace blasd::stream {

// How much there is to do in a phase, in the units that RunPhase reports.
double WorkOf(const PhasedGraph& split, const Phase& phase);

// Does the phase's writes and fills its downloads. After each tile it calls `did` with the work
// done, and stops if that fails.
absl::Status RunPhase(const Client& client, const PhasedGraph& split, const Phase& phase,
                      Report& report, const std::function<absl::Status(double)>& did);

}  // namespace blasd::stream
