// The commands that are about a daemon rather than data: serve, health, info and selftest.
#pragma once

#include <optional>

#include "absl/status/status.h"
#include "cli/session.h"
#include "server/daemon.h"

namespace blasd::cli {

struct ServeOptions {
  server::DaemonOptions daemon;
  std::optional<double> lease_seconds;
};

struct InquiryOptions {
  SessionOptions session;
  bool json = false;
};

// Returns after SIGINT or SIGTERM. With no address, it listens on the default socket.
absl::Status Serve(const ServeOptions& options);

absl::Status Health(const InquiryOptions& options);
absl::Status Info(const InquiryOptions& options);
absl::Status SelfTest(const SessionOptions& options);

}  // namespace blasd::cli
