// The flags that commands of every kind share: where to compute, and how to print.
#pragma once

#include "cli/flags.h"
#include "cli/session.h"

namespace blasd::cli {

Flag AddBackend(Flags flags, engine::BackendChoice& choice, const char* help);

// For a command that needs a running daemon.
void AddServer(Flags flags, SessionOptions& session);

// For a command that can also compute in this process.
void AddSession(Flags flags, SessionOptions& session);

void AddJson(Flags flags, bool& json);

}  // namespace blasd::cli
