// What a daemon says about itself. The figures are those of the tenant that asked.
#pragma once

#include <cstdint>
#include <string>

#include "blasd/graph_spec.h"

namespace blasd {

struct DaemonInfo {
  std::string version;
  std::string backend;  // "gpu" or "cpu".
  std::string device;   // The card's name, or the SIMD target and thread count.
  int64_t memory_used = 0;
  int64_t memory_limit = 0;
  int64_t buffers = 0;
  int64_t jobs_finished = 0;
  int64_t passes = 0;
  int64_t plan_cache_hits = 0;
  int64_t graph_cache_hits = 0;
  CheckMode default_check = CheckMode::kReport;  // For a job that names none.
};

}  // namespace blasd
