// Short waits that do not sleep. Waking a thread can take longer than a small job does.
#pragma once

#include "absl/functional/function_ref.h"

namespace blasd {

// True on a host with many cores, unless $BLASD_SPIN says otherwise.
bool Spins();

// Asks `ready` over and over for about as long as a few small jobs take, and gives its last answer.
// Without Spins it asks once.
bool SpinUntil(absl::FunctionRef<bool()> ready);

}  // namespace blasd
