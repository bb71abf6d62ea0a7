#include "cli/graph_inputs.h"

#include <utility>

#include "absl/strings/str_join.h"
#include "cli/formats/diagnostic.h"
#include "cli/selection.h"

namespace blasd::cli {

using formats::Tensor;
using formats::TensorFile;

absl::StatusOr<GraphInputs> GraphInputs::Open(const std::map<std::string, std::string>& paths) {
  GraphInputs inputs;
  for (const auto& [name, path] : paths) {
    BLASD_ASSIGN_OR_RETURN(TensorFile file, TensorFile::Open(path));
    inputs.files_.emplace(name, std::move(file));
  }
  return inputs;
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

absl::StatusOr<Batch> GraphInputs::Use(const TensorFile& file,
                                       const std::vector<std::string>& patterns,
                                       const Layout& layout, bool writes) {
  BLASD_ASSIGN_OR_RETURN(Selection selection, Select(file, patterns, {.writes = writes}));
  std::erase_if(selection.skipped, [&](const Tensor* t) { return !skipped_.insert(t).second; });
  NoteSkipped(file, selection);

  Batch batch;
  for (const Tensor* tensor : selection.tensors) {
    // Values pair up item by item with other batches, so their order cannot be mended afterwards.
    const absl::StatusOr<Arrangement> vectors = Arrangement::Of(*tensor, layout, ItemOrder::kNumPy);
    if (!vectors.ok()) return formats::Within(file.Label(*tensor), vectors.status());
    const auto [entry, is_new] = stand_ins_.emplace(tensor, used_.size());
    if (is_new) used_.push_back({&file, tensor});
    used_[entry->second].written |= writes;
    const Batch pieces = vectors->In(entry->second);
    batch.insert(batch.end(), pieces.begin(), pieces.end());
  }
  if (batch.empty()) return Fail(Error::kInvalidValue, file.path(), ": no floating tensor to use");
  return batch;
}

absl::Status GraphInputs::Load(const Session& session, bool elements, GraphSpec& graph) {
  for (const auto& [file, tensor, written] : used_) {
    BLASD_ASSIGN_OR_RETURN(
        Buffer buffer, elements
                           ? session.Upload(*file, *tensor)
                           : session.client().Zeros(tensor->type.computed_as, tensor->length()));
    buffers_.push_back(std::move(buffer));
  }
  for (NodeSpec& node : graph.nodes) {
    for (Piece& piece : node.x) piece.buffer = buffers_[piece.buffer].id();
    for (Piece& piece : node.y) piece.buffer = buffers_[piece.buffer].id();
  }
  return absl::OkStatus();
}

Batch GraphInputs::Written(const TensorFile& file) const {
  Batch batch;
  for (const Tensor& tensor : file.tensors()) {
    if (const Buffer* buffer = WrittenBuffer(tensor)) batch.push_back(buffer->All());
  }
  return batch;
}

absl::Status GraphInputs::Save(const TensorFile& file, formats::TensorWriter& writer) const {
  for (const Tensor& tensor : file.tensors()) {
    const Buffer* buffer = WrittenBuffer(tensor);
    BLASD_RETURN_IF_ERROR(buffer != nullptr ? buffer->Read(0, buffer->length(), writer.Add(tensor))
                                            : writer.Add(tensor, file.Elements(tensor)));
  }
  return absl::OkStatus();
}

const Buffer* GraphInputs::WrittenBuffer(const Tensor& tensor) const {
  const auto found = stand_ins_.find(&tensor);
  if (found == stand_ins_.end() || !used_[found->second].written) return nullptr;
  return &buffers_[found->second];
}

}  // namespace blasd::cli
