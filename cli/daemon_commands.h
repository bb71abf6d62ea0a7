// The commands that are about a daemon rather than data: serve, certs, health, info and selftest.
#pragma once

#include "absl/status/status.h"
#include "cli/session.h"
#include "server/process.h"
#include "tls/folders.h"

namespace blasd::cli {

struct InquiryOptions {
  SessionOptions session;
  bool json = false;
};

// Returns after SIGINT or SIGTERM. With no address, it listens on the default socket.
absl::Status Serve(server::ProcessOptions options);

absl::Status Certs(const tls::FolderRequest& request);
absl::Status Health(const InquiryOptions& options);
absl::Status Info(const InquiryOptions& options);
absl::Status SelfTest(const SessionOptions& options);

}  // namespace blasd::cli
