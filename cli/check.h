// blasd check.
#pragma once

#include "absl/status/status.h"
#include "cli/input.h"
#include "cli/session.h"

namespace blasd::cli {

struct CheckOptions {
  SessionOptions session;
  InputOptions input;
  bool json = false;
};

// Prints each tensor's figures and the global norm. Then CHECK_NUMERICS_FAIL if any element is NaN
// or Inf.
absl::Status Check(const CheckOptions& options);

}  // namespace blasd::cli
