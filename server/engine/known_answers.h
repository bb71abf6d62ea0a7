// The check that a device must pass before it is given clients.
#pragma once

#include "absl/status/status.h"
#include "server/backend/backend.h"

namespace blasd::server {

// Runs one graph twice, on different buffers and with different alphas. That shows a missing code
// object, which only a launch can, and a driver that replays a graph with stale parameters. Blocks.
// Nothing else may be using `backend`.
absl::Status CheckKnownAnswers(Backend& backend);

}  // namespace blasd::server
