#include "bench/yardstick.h"

namespace blasd::bench {

absl::StatusOr<std::unique_ptr<Yardstick>> OpenGpuYardstick(int /*runs*/) {
  return absl::UnimplementedError("this build has no GPU toolkit");
}

}  // namespace blasd::bench
