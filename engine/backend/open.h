// Chooses and opens a back end.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "engine/backend/backend.h"

namespace blasd::engine {

enum class BackendChoice : uint8_t { kAuto, kGpu, kCpu };

// Writes the process's first warning to stderr, and drops the rest.
void WarnOnce(const std::string& warning);

struct BackendOptions {
  BackendChoice choice = BackendChoice::kAuto;
  bool plain_launches = false;  // Launch kernels one by one, for a driver with faulty graphs.
  int device = 0;               // Which GPU, in the driver's numbering.
  // The GPU is shared with the host program. The back end then offers `direct`, takes memory for
  // its streams only as they are used, and counts on memory that the program may free later.
  bool embedded = false;
  // Is told why, if kAuto takes the CPU on a machine that has a GPU.
  void (*warn)(const std::string&) = WarnOnce;
};

// Whether the driver shows a GPU, or fails in a way that opening one should report. If not, and the
// machine has one all the same, WarnOnce says why.
bool AutoTakesGpu();

// kAuto takes the CPU only when the driver shows no GPU; a GPU that cannot be opened is an error.
absl::StatusOr<std::unique_ptr<Backend>> OpenBackend(const BackendOptions& options);

}  // namespace blasd::engine
