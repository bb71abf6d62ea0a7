// Lets tests that upload their data run on views instead.
#pragma once

#include "absl/status/statusor.h"
#include "blasd/client.h"

namespace blasd::testing {

// A local client on the CPU. Each buffer that it makes views memory that ends at a guard page or,
// one time in three, starts at one. So the buffers' addresses have every alignment.
absl::StatusOr<Client> OpenClientOfGuardedViews();

}  // namespace blasd::testing
