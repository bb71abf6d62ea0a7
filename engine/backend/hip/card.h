// Finds a card, and says what its vendor's runtime needs of the host's code. CountGpus is here too.
#pragma once

#include <cstddef>
#include <string>

#include "absl/status/statusor.h"
#include "kernels/hip/vendor.h"

namespace blasd::engine::hip {

#ifdef BLASD_GPU_CUDA
inline constexpr size_t kMaxCachedGraphs = 64;  // For each HIP stream.
inline constexpr unsigned kEventReleaseFlag = 0;
#else
// In ROCm 6 each graph owns a stream, with 4 MiB of pinned memory and 1 MiB on the card.
inline constexpr size_t kMaxCachedGraphs = 4;
// Without it, an event of ROCm 5.2 does not write the L2 cache back.
inline constexpr unsigned kEventReleaseFlag = hipEventReleaseToSystem;
#endif

struct Card {
  std::string name;
  int processors = 0;  // Multiprocessors, or compute units.
  // Whether a copy on any stream sees a run's writes once its last kernel has set the flag in its
  // table. If not, they may still be in the L2 cache, and the run ends only with an event.
  bool flag_ends_run = false;
};

// `device` is the current one. If the build has no code for it, the error names its target and the
// cure. Thread-safe.
absl::StatusOr<Card> DescribeCard(int device);

// Lets `kernel` be launched with that much shared memory on the current device. Thread-safe.
absl::Status AllowSharedBytes(const void* kernel, size_t bytes);

}  // namespace blasd::engine::hip
