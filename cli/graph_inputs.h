// The files that `blasd run` was given, and the tensors of theirs that its graph uses.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/formats/tensor_file.h"
#include "cli/formats/tensor_writer.h"
#include "cli/layout.h"
#include "cli/session.h"

namespace blasd::cli {

// A graph is read before anything is uploaded, so that a typing mistake costs no wait. Its pieces
// hold stand-ins for buffers until Load replaces them.
class GraphInputs {
 public:
  // `paths` is by name.
  static absl::StatusOr<GraphInputs> Open(const std::map<std::string, std::string>& paths);

  // Null if there is no such input.
  const formats::TensorFile* Find(const std::string& name) const;
  std::string Names() const;

  // The vectors of the tensors that `patterns` choose in `file`, which came from Find.
  absl::StatusOr<Batch> Use(const formats::TensorFile& file,
                            const std::vector<std::string>& patterns, const Layout& layout,
                            bool writes);

  // Gives each tensor in use a buffer, and points `graph` at them. Explaining a graph needs no
  // `elements`. The buffers live as long as this object, which must not outlive the session.
  absl::Status Load(const Session& session, bool elements, GraphSpec& graph);

  // After Load: the tensors of `file` that the graph writes, each as one vector.
  Batch Written(const formats::TensorFile& file) const;
  // After Load: adds every tensor of `file` to `writer`, as it is now.
  absl::Status Save(const formats::TensorFile& file, formats::TensorWriter& writer) const;

 private:
  struct Used {
    const formats::TensorFile* file;
    const formats::Tensor* tensor;
    bool written = false;
  };

  GraphInputs() = default;
  const Buffer* WrittenBuffer(const formats::Tensor& tensor) const;

  std::map<std::string, formats::TensorFile> files_;
  std::vector<Used> used_;  // A stand-in is an index into this, and into `buffers_`.
  std::map<const formats::Tensor*, BufferId> stand_ins_;
  std::set<const formats::Tensor*> skipped_;
  std::vector<Buffer> buffers_;
};

}  // namespace blasd::cli
