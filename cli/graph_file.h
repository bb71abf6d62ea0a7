// Reads the JSON graphs of `blasd run`. docs/cli.md defines them.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "blasd/graph_spec.h"
#include "cli/graph_inputs.h"

namespace blasd::cli {

struct GraphFile {
  // Node i is the file's nodes[i], so the daemon's refusals point into the file too.
  GraphSpec spec;
  std::map<std::string, uint32_t> values;  // The nodes that have names.
};

// Resolves names and checks spelling; counts, types and bounds are the daemon's to check. An error
// names the file, and either the line or the field.
absl::StatusOr<GraphFile> ReadGraphFile(const std::string& path, GraphInputs& inputs);

}  // namespace blasd::cli
