#include "cli/stream/operands.h"

#include "cli/formats/conversions.h"

namespace blasd::stream {

std::shared_ptr<Array> Array::Of(const formats::Tensor& tensor) {
  return std::make_shared<Array>(Array{.type = tensor.type.computed_as,
                                       .length = tensor.length(),
                                       .now = formats::AsNumbers(tensor.open(), tensor.type)});
}

Piece Operands::Add(const std::shared_ptr<Array>& array, Piece piece, int64_t inner) {
  const View view{array, inner == 0 ? 0 : piece.n, inner};
  const auto [entry, is_new] = ids_.try_emplace({array.get(), view.n, inner}, views_.size());
  if (is_new) views_.push_back(view);
  piece.buffer = entry->second;
  return piece;
}

absl::StatusOr<engine::ValidJob> Operands::Validate(const GraphSpec& graph, CheckMode check) const {
  const auto lookup = [this](BufferId id) -> absl::StatusOr<engine::BufferShape> {
    return engine::BufferShape{views_[id].array->type, views_[id].array->length};
  };
  BLASD_ASSIGN_OR_RETURN(engine::ValidJob job, engine::Validate(graph, check, lookup));
  for (size_t i = 0; i < job.graph.nodes.size(); ++i) {
    if (!WritesAcrossViews(job, job.graph.nodes[i])) continue;
    return Fail(Error::kInvalidValue, "nodes[", i,
                "]: it writes a tensor that it also uses along another axis; those must be the "
                "same vectors or share no element");
  }
  return job;
}

// The rules take two views of an array for two buffers, but one of them has all of its elements.
bool Operands::WritesAcrossViews(const engine::ValidJob& job, const engine::Node& node) const {
  if (!IsWrite(node.op)) return false;
  std::map<const Array*, BufferId> written;
  for (const int batch : {IsPaired(node.op) ? node.y : node.x, node.x}) {
    const bool is_source = IsPaired(node.op) && batch != node.y;
    for (const engine::ValidPiece& grid : job.graph.batches[batch]) {
      const BufferId id = job.inputs.buffers[grid.buffer];
      const Array* array = views_[id].array.get();
      if (grid.n == 0 || (is_source && !written.contains(array))) continue;
      if (written.emplace(array, id).first->second != id) return true;
    }
  }
  return false;
}

}  // namespace blasd::stream
