// blasd nrm2, iamax, iamin and asum.
#pragma once

#include "absl/status/status.h"
#include "blasd/operation.h"
#include "cli/input.h"
#include "cli/session.h"

namespace blasd::cli {

struct ReduceOptions {
  SessionOptions session;
  InputOptions input;
  bool f64 = false;  // Instead of BLAS's result type.
  bool json = false;
};

absl::Status Reduce(Op op, const ReduceOptions& options);

}  // namespace blasd::cli
