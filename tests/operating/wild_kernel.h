// A real device fault, for tests alone.
#pragma once

namespace blasd {

// Runs a kernel that stores to an address that is not mapped, and waits for it to fail.
void RunWildKernel();

}  // namespace blasd
