// The check that a device must pass to be given clients.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "engine/backend/backend.h"
#include "engine/engine.h"

namespace blasd::engine {

// It has an engine of its own, which keeps it out of the clients' logs, counts, queues and memory
// limit. `backend` must outlive it, and nothing else may use that back end's streams during a
// check.
class KnownAnswers {
 public:
  explicit KnownAnswers(Backend& backend);

  // Runs one graph twice, on different buffers and with different alphas, and then a larger one.
  // That shows a missing code object, which only a launch can, and a driver that replays a graph
  // with stale parameters. A wrong answer is a device fault. Blocks.
  absl::Status Check();

 private:
  const std::string device_;
  Engine engine_;
  const Owner owner_;
};

}  // namespace blasd::engine
