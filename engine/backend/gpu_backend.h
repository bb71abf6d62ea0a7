// The way in to the HIP back end. A build with no GPU toolkit has one that finds no GPU.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "engine/backend/backend.h"

namespace blasd::engine {

// NOT_FOUND, with the reason, if there is no GPU. Any other error means that one did not work.
absl::StatusOr<std::unique_ptr<Backend>> OpenGpuBackend(bool plain_launches);

}  // namespace blasd::engine
