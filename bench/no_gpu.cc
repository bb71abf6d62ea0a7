#include "bench/bare_device.h"

namespace blasd::bench {

absl::StatusOr<std::unique_ptr<BareDevice>> OpenBareGpu(int /*runs*/) {
  return absl::UnimplementedError("this build has no GPU toolkit");
}

}  // namespace blasd::bench
