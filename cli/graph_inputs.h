// The files that `blasd run` was given, and the tensors of theirs that its graph uses.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/formats/tensor_file.h"
#include "cli/layout.h"
#include "cli/stream/operands.h"

namespace blasd::cli {

// No element is read here, so that a typing mistake costs no wait.
class GraphInputs {
 public:
  struct Source {
    const formats::Tensor* tensor;
    formats::Shape shape;  // With the vectors' axis last. Empty for a BLAS batch.
    bool among_several;    // Chosen with others by a glob or a whole file, so its name orders it.
  };

  struct Chosen {
    void Append(const Chosen& more);
    // The vectors of each tensor. Empty if the graph file lists the tensors one by one.
    std::vector<TensorCount> CountByTensor() const;

    Batch batch;                  // Of operands().
    std::vector<Source> sources;  // One for each piece.
    formats::Shape result_shape;  // Empty unless it is of one tensor.
    bool has_blas_batch = false;
  };

  // `files` is by name.
  explicit GraphInputs(std::map<std::string, formats::TensorFile> files)
      : files_(std::move(files)) {}

  // Null if there is no such input.
  const formats::TensorFile* Find(const std::string& name) const;
  std::string Names() const;

  // The vectors of the tensors that `patterns` choose in `file`, which came from Find. They are
  // in the order of their names, however the file has them.
  absl::StatusOr<Chosen> Choose(const formats::TensorFile& file,
                                const std::vector<std::string>& patterns, const Layout& layout,
                                Use use);

  const stream::Operands& operands() const { return operands_; }
  int64_t ChosenBytes() const;
  bool Uses(const formats::TensorFile& file) const;
  bool Writes(const formats::TensorFile& file) const;
  // Null unless the graph writes `tensor`.
  std::shared_ptr<stream::Array> Written(const formats::Tensor& tensor) const;

 private:
  std::map<std::string, formats::TensorFile> files_;
  std::map<const formats::Tensor*, std::shared_ptr<stream::Array>> arrays_;
  std::set<const formats::Tensor*> written_;
  std::set<const formats::Tensor*> skipped_;
  std::set<const formats::TensorFile*> noted_;  // Their objects have been listed.
  stream::Operands operands_;
  int64_t pieces_ = 0;
};

}  // namespace blasd::cli
