// blasd bench.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "cli/bench/call.h"
#include "cli/session.h"

namespace blasd::cli {

struct BenchOptions {
  SessionOptions session;
  BenchLine line;
  int64_t iterations = 10;
  int64_t cold_iterations = 2;
  bool verify = false;
};

// Times the line's call on generated data, and prints a CSV header and row.
absl::Status Bench(const BenchOptions& options);

}  // namespace blasd::cli
