// The FILE of a file command, with the flags that say what in it to work on.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "blasd/graph_spec.h"
#include "blasd/outcome.h"
#include "cli/formats/tensor_file.h"
#include "cli/layout.h"
#include "cli/selection.h"

namespace blasd::cli {

struct InputOptions {
  std::string path;
  std::vector<std::string> patterns;
  bool allow_skipped = false;
  Layout layout;
  std::optional<CheckMode> check;  // Left out: the daemon's default.
};

// A chosen tensor and its vectors.
struct Part {
  const formats::Tensor* tensor;
  Arrangement arrangement;
};

struct Input {
  // Finds every mistake that takes no daemon to find, and lists the skipped tensors on stderr.
  static absl::StatusOr<Input> Open(const InputOptions& options, SelectionRules rules);

  formats::TensorFile file;
  std::vector<Part> parts;  // In the file's order.
  std::vector<std::string> skipped;
};

// Gives the status of a job on `parts`, which `label` names, and says on stderr what else a person
// should know of it: a quick return that their flags caused, and the numerics report. All of it is
// in terms of the file and the flags, since that person wrote no graph.
absl::Status Review(const Outcome& outcome, const std::string& label, std::span<const Part> parts,
                    const InputOptions& options);

// The whole report if it was asked for by name, and otherwise only the checks that found NaN or
// Inf in the data.
std::vector<Finding> FindingsToNote(const Outcome& outcome, std::optional<CheckMode> check);

// Whether the job was checked, and met no NaN or Inf before it made one.
bool BeganFinite(const Outcome& outcome);

}  // namespace blasd::cli
