// Jobs that take each operation through every layout and geometry, judged by the interpreter.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "blasd/client.h"
#include "conformance/samples.h"

namespace blasd::conformance {

struct SweepResult {
  int64_t jobs = 0;
  std::vector<std::string> failures;
};

struct Sweep {
  const char* name;
  // Checks one job, with an operand that is laid out as `layout`.
  absl::Status (*check)(const Client& client, DType type, const Piece& layout, Random& random);
  std::vector<Piece> (*layouts)(DType type, Effort effort, Random& random) = EdgeLayouts;
};

std::span<const Sweep> Sweeps();

// The same arguments give the same jobs.
SweepResult RunSweep(const Client& client, const Sweep& sweep, DType type, Effort effort);

}  // namespace blasd::conformance
