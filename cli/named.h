// blasd put, get, ls and rm. They need a running daemon, and take a name with or without its "@".
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "cli/session.h"

namespace blasd::cli {

struct NamedOptions {
  SessionOptions session;
  std::string name;
  std::string path;  // What put reads, or get writes.
  std::vector<std::string> patterns;
  bool json = false;
};

// After any error, the name holds what it held before.
absl::Status Put(const NamedOptions& options);
absl::Status Get(const NamedOptions& options);
absl::Status List(const NamedOptions& options);
absl::Status Remove(const NamedOptions& options);

}  // namespace blasd::cli
