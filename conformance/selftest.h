// The conformance suite, for the owner of a card to run and to paste into a report.
#pragma once

#include <ostream>

#include "blasd/client.h"

namespace blasd::conformance {

// Runs the known-answer cases, then every type, operation, layout and kernel geometry against a
// plain reference. Writes the daemon's version and device, a line for each group as it ends, and
// the first failures of each in full. True if every answer was right. It blocks, for under a
// minute, and needs less than 512 MiB of the daemon's memory.
bool RunSelfTest(const Client& client, std::ostream& report);

}  // namespace blasd::conformance
