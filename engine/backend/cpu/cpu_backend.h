// The back end that runs passes on the host's own cores.
#pragma once

#include <memory>

#include "engine/backend/backend.h"

namespace blasd::engine {

std::unique_ptr<Backend> OpenCpuBackend();

}  // namespace blasd::engine
