// A JobStream for a transport whose calls are cheap, and cannot be lost.
#pragma once

#include <memory>

#include "client_cpp/src/transport.h"

namespace blasd::local {

// Its first Submit starts a thread, which makes the futures ready. Run needs no other thread unless
// earlier jobs are unanswered.
std::unique_ptr<JobPipeline> NewDirectPipeline(std::shared_ptr<const Transport> transport,
                                               const StreamOptions& options);

}  // namespace blasd::local
