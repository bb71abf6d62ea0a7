// A sweep is one kind of job, run on many layouts and judged by the interpreter. Together the
// sweeps take each operation through every kernel geometry.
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
  bool large = false;  // Each of its jobs moves over 128 MiB.
};

std::span<const Sweep> Sweeps();

// The types that a sweep is run on: all, but for a large one at light effort.
std::vector<DType> TypesToSweep(const Sweep& sweep, Effort effort);

// The same arguments give the same jobs. To run none is a failure.
SweepResult RunSweep(const Client& client, const Sweep& sweep, DType type, Effort effort);

}  // namespace blasd::conformance
