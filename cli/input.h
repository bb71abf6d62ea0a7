// The FILE of a file command, with the flags that say what in it to work on.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "blasd/graph_spec.h"
#include "cli/formats/tensor_file.h"
#include "cli/layout.h"
#include "cli/selection.h"
#include "cli/stream/operands.h"
#include "cli/workspace.h"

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

// A part, ready for a graph to use as `x`.
struct OpenPart {
  explicit OpenPart(const Part& part);

  std::shared_ptr<stream::Array> array;
  stream::Operands operands;
  Piece x;
};

struct Input {
  // Finds every mistake in the flags, and lists the skipped tensors on stderr.
  static absl::StatusOr<Input> Open(Workspace& workspace, const InputOptions& options, Use use,
                                    Unreadable unreadable = Unreadable::kSkipAmongOthers);

  int64_t ChosenBytes() const;

  // Says on stderr what a person should know of the work on `part`: a quick return that their flags
  // caused, and the numerics report. Fails if the check did. All of it is in terms of the file,
  // since that person wrote no graph.
  absl::Status Review(const Part& part, const stream::Result& result) const;
  void NoteQuickReturn(const Part& part, const stream::Result& result) const;

  InputOptions options;
  formats::TensorFile file;
  std::vector<Part> parts;  // In the file's order.
  std::vector<std::string> skipped;
};

inline bool IsBad(const Finding& finding) { return finding.first_nonfinite.has_value(); }

// The whole report if it was asked for by name, and otherwise only the checks that found NaN or
// Inf in the data.
std::vector<Finding> FindingsToNote(const stream::Result& result, std::optional<CheckMode> check);

// Whether the work was checked, and met no NaN or Inf before it made one.
bool BeganFinite(const stream::Result& result);

// The norm of `norms`.
absl::StatusOr<double> GlobalNorm(Workspace& workspace, const std::vector<double>& norms);

}  // namespace blasd::cli
