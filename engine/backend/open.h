// Chooses and opens a back end.
#pragma once

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "engine/backend/backend.h"

namespace blasd::engine {

enum class BackendChoice : uint8_t { kAuto, kGpu, kCpu };

struct BackendOptions {
  BackendChoice choice = BackendChoice::kAuto;
  bool plain_launches = false;  // Launch kernels one by one, for a driver with faulty graphs.
};

// kAuto takes the CPU only when there is no GPU; a GPU that cannot be opened is an error.
absl::StatusOr<std::unique_ptr<Backend>> OpenBackend(const BackendOptions& options);

}  // namespace blasd::engine
