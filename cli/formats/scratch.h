// Room for data that may be too large to hold in memory.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "cli/formats/store.h"

namespace blasd::formats {

// `size` zero bytes. A process keeps 32 MiB of these in memory, and the rest in one nameless file
// in $TMPDIR, or else /var/tmp, which nothing can leave behind. Thread-safe.
absl::StatusOr<StorePtr> Scratch(int64_t size);

}  // namespace blasd::formats
