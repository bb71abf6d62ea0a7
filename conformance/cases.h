// The known answers of tests/cases/level1.json, which the build embeds.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "blasd/client.h"

namespace blasd::conformance {

struct CaseResult {
  std::string id;
  absl::Status verdict;
};

// Runs every case, in the file's order.
std::vector<CaseResult> RunCases(const Client& client);

}  // namespace blasd::conformance
