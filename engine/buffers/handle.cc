#include "engine/buffers/handle.h"

#include <limits>
#include <random>

namespace blasd::engine {

uint64_t NewHandle() {
  thread_local std::random_device entropy;
  return std::uniform_int_distribution<uint64_t>(1, std::numeric_limits<uint64_t>::max())(entropy);
}

}  // namespace blasd::engine
