// blasd scal, normalize and clip. After any error, OUT is as it was.
#pragma once

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "cli/input.h"
#include "cli/session.h"

namespace blasd::cli {

struct RewriteOptions {
  SessionOptions session;
  InputOptions input;
  std::string output;
  bool json = false;
};

absl::Status Scal(const RewriteOptions& options, double alpha, std::optional<double> alphai);
// A file of several tensors needs patterns or `all`, since few models survive having every tensor
// normalised.
absl::Status Normalize(const RewriteOptions& options, bool all);
absl::Status Clip(const RewriteOptions& options, double max_norm);

}  // namespace blasd::cli
