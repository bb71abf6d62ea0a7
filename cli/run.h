// blasd run.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "cli/session.h"

namespace blasd::cli {

struct RunOptions {
  SessionOptions session;
  std::string graph;
  std::vector<std::string> inputs;   // NAME=FILE.
  std::vector<std::string> outputs;  // NAME=FILE, for an input or a value.
  std::optional<CheckMode> check;
  bool explain = false;
  bool graphviz = false;  // Explains too.
  bool json = false;
};

// What --out names appears all together, or not at all.
absl::Status RunGraph(const RunOptions& options);

}  // namespace blasd::cli
