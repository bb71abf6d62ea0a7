#include "cli/graph_inputs.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "blasd/limits.h"
#include "cli/formats/diagnostic.h"
#include "cli/selection.h"

namespace blasd::cli {

using formats::Tensor;
using formats::TensorFile;

void GraphInputs::Chosen::Append(const Chosen& more) {
  result_shape = batch.empty() ? more.result_shape : formats::Shape{};
  batch.insert(batch.end(), more.batch.begin(), more.batch.end());
  sources.insert(sources.end(), more.sources.begin(), more.sources.end());
  has_blas_batch |= more.has_blas_batch;
}

std::vector<TensorCount> GraphInputs::Chosen::CountByTensor() const {
  std::vector<TensorCount> counts;
  if (std::ranges::none_of(sources, &Source::among_several)) return counts;
  for (size_t i = 0; i < sources.size(); ++i) {
    counts.push_back({sources[i].tensor->name, std::max<int64_t>(batch[i].count, 0)});
  }
  return counts;
}

const TensorFile* GraphInputs::Find(const std::string& name) const {
  const auto found = files_.find(name);
  return found == files_.end() ? nullptr : &found->second;
}

std::string GraphInputs::Names() const {
  if (files_.empty()) return "none";
  return absl::StrJoin(files_, ", ",
                       [](std::string* out, const auto& file) { *out += file.first; });
}

absl::StatusOr<GraphInputs::Chosen> GraphInputs::Choose(const TensorFile& file,
                                                        const std::vector<std::string>& patterns,
                                                        const Layout& layout, Use use) {
  BLASD_ASSIGN_OR_RETURN(Selection selection, Select(file, patterns, {.writes = use.writes}));
  std::erase_if(selection.skipped, [&](const Tensor* t) { return !skipped_.insert(t).second; });
  if (!noted_.insert(&file).second) selection.objects.clear();
  NoteSkipped(file, selection);
  if (selection.tensors.empty()) {
    return Fail(Error::kInvalidValue, file.path, ": no floating tensor to use");
  }
  if ((pieces_ += std::ssize(selection.tensors)) > kMaxPieces) {
    return Fail(Error::kInvalidSize, "the graph uses tensors more than ", kMaxPieces, " times");
  }

  Chosen chosen;
  for (const Tensor* tensor : selection.tensors) {
    const absl::StatusOr<Arrangement> vectors = Arrangement::Of(*tensor, layout, use);
    if (!vectors.ok()) return WithContext(file.Label(*tensor), vectors.status());
    std::shared_ptr<stream::Array>& array = arrays_[tensor];
    const formats::LargeIntegers large = use.large_integers();
    if (array == nullptr) array = stream::Array::Of(*tensor, large);
    // Nodes share the array, so the strictest of them decides.
    if (large == formats::LargeIntegers::kRefuse) *array = *stream::Array::Of(*tensor, large);
    if (use.writes) written_.insert(tensor);
    formats::Shape shape = layout.is_blas() ? formats::Shape{} : tensor->shape;
    if (layout.axis) {
      shape = vectors->result_shape;
      shape.push_back(vectors->piece.n);
    }
    chosen.Append({.batch = {operands_.Add(array, vectors->piece, vectors->inner)},
                   .sources = {{tensor, shape, selection.tensors.size() > 1}},
                   .result_shape = vectors->result_shape,
                   .has_blas_batch = layout.is_blas()});
  }
  return chosen;
}

int64_t GraphInputs::ChosenBytes() const {
  int64_t bytes = 0;
  for (const auto& [tensor, array] : arrays_) bytes += tensor->bytes;
  return bytes;
}

bool GraphInputs::Uses(const TensorFile& file) const {
  return std::ranges::any_of(file.tensors(), [&](const Tensor& t) { return arrays_.contains(&t); });
}

bool GraphInputs::Writes(const TensorFile& file) const {
  return std::ranges::any_of(file.tensors(),
                             [&](const Tensor& t) { return written_.contains(&t); });
}

std::shared_ptr<stream::Array> GraphInputs::Written(const Tensor& tensor) const {
  return written_.contains(&tensor) ? arrays_.at(&tensor) : nullptr;
}

}  // namespace blasd::cli
