// Verifies a CRC-32 as a store is read, in any order and by any number of threads.
#pragma once

#include <cstdint>

#include "cli/formats/store.h"

namespace blasd::formats {

// If `crc` is not that of `bytes`, the read that completes them fails, and so does every later one.
// Scattered reads verify them all at once. It is thread-safe if `bytes` is.
StorePtr WithChecksum(StorePtr bytes, uint32_t crc);

}  // namespace blasd::formats
