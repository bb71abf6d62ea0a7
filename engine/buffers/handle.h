// The numbers by which clients refer to buffers, graphs and jobs.
#pragma once

#include <cstdint>

namespace blasd::engine {

// Random and never zero, so a handle cannot be guessed, and one that was freed, or came from an
// earlier run, does not come to mean something else. Thread-safe.
uint64_t NewHandle();

}  // namespace blasd::engine
