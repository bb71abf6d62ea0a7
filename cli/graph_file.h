// Reads the JSON graphs of `blasd run`. docs/cli.md defines them.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "blasd/graph_spec.h"
#include "cli/graph_inputs.h"

namespace blasd::cli {

struct GraphFile {
  GraphSpec spec;                          // Node i is the file's nodes[i].
  std::map<std::string, uint32_t> values;  // The nodes that have names.
  // By node: what its value's type is by default, and the shape that its numbers stand in.
  std::vector<DType> types;
  std::vector<formats::Shape> shapes;
  // By node: the tensors that its numbers come from, if it spans several that it does not list.
  std::vector<std::vector<TensorCount>> tensors;
  std::vector<bool> has_blas_batch;  // By node.
};

// Finds every mistake, without a daemon. An error names the file, the line and the field.
absl::StatusOr<GraphFile> ReadGraphFile(const std::string& path, GraphInputs& inputs);

}  // namespace blasd::cli
