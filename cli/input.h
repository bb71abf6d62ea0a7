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
struct ChosenTensor {
  // An error names the tensor and the flags.
  static absl::StatusOr<ChosenTensor> Of(const formats::TensorFile& file,
                                         const formats::Tensor& tensor, const Layout& layout,
                                         Use use);

  const formats::Tensor* tensor;
  Arrangement arrangement;
  Use use;
};

// A chosen tensor, ready for a graph to use as `x`.
struct OpenTensor {
  explicit OpenTensor(const ChosenTensor& chosen);

  std::shared_ptr<stream::Array> array;
  stream::Operands operands;
  Piece x;
};

struct Input {
  // Finds every mistake in the flags, and lists the skipped tensors on stderr.
  static absl::StatusOr<Input> Open(Workspace& workspace, const InputOptions& options, Use use,
                                    Unreadable unreadable = Unreadable::kSkipAmongOthers);

  int64_t ChosenBytes() const;

  // Says on stderr what a person should know of the work on `chosen`: a quick return that their
  // flags caused, and the numerics report. Fails if the check did. All of it is in terms of the
  // file, since that person wrote no graph.
  absl::Status Review(const ChosenTensor& chosen, const stream::Result& result) const;

  InputOptions options;
  formats::TensorFile file;
  std::vector<ChosenTensor> tensors;  // In the order of their names.
  std::vector<std::string> skipped;
};

// Warns that the sizes of a BLAS batch made the work on `label` a quick return. An empty tensor is
// a quick return too, but no surprise, and needs no warning.
void NoteQuickReturn(const std::string& label);

// The whole report if it was asked for by name, and otherwise only the checks that found NaN or
// Inf in the data.
std::vector<Finding> FindingsToNote(const stream::Result& result, std::optional<CheckMode> check);

// Whether the work was checked, and any NaN or Inf was its own making and not in the data it read.
bool BeganFinite(const stream::Result& result);

}  // namespace blasd::cli
