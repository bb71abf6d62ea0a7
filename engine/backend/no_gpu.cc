#include "engine/backend/gpu_backend.h"

namespace blasd::engine {

absl::StatusOr<std::unique_ptr<Backend>> OpenGpuBackend(bool /*plain_launches*/) {
  return absl::NotFoundError("this program was built without a GPU toolkit");
}

}  // namespace blasd::engine
