#include "cli/stream/tile_job.h"

#include <cstring>
#include <span>
#include <utility>

#include "cli/stream/resident.h"

namespace blasd::stream {

absl::Status TileJob::AddTile(const Phase& phase, size_t piece, const Tile& tile) {
  start_.position = tile.first_position;
  std::vector<formats::Store*> in_place;
  for (const int batch : phase.batches) {
    const engine::ValidPiece& whole = split_.graph.batches[batch][piece];
    const Array& array = *split_.refs[whole.buffer].array;
    if (StaysResident(array)) in_place.push_back(array.store.get());
    BLASD_ASSIGN_OR_RETURN(LoadedTile loaded,
                           LoadedTile::Load(client_, split_.refs[whole.buffer], whole, tile));
    tiles_.emplace(batch, std::move(loaded));
  }
  Resident::NoteRead(in_place);
  for (const int batch : phase.written) {
    const Array& array = *split_.refs[split_.graph.batches[batch][piece].buffer].array;
    written_[batch] = (array.target ? array.target : array.store).get();
  }
  for (const uint32_t node : phase.nodes) BLASD_RETURN_IF_ERROR(AddNode(node));
  return absl::OkStatus();
}

absl::Status TileJob::AddNode(uint32_t node) {
  const engine::Node& whole = split_.graph.nodes[node];
  NodeSpec spec{.op = whole.merges ? Op::kMerge : whole.op};
  if (whole.x != engine::kNoBatch) spec.x = tiles_.at(whole.x).batch();
  if (whole.y != engine::kNoBatch) spec.y = tiles_.at(whole.y).batch();
  if (whole.op == Op::kLoad) {  // The tile's items become one vector again.
    const Piece items = spec.x.front();
    spec.x = {{items.buffer, items.offset, items.count, items.stride.value_or(1)}};
  }
  for (const engine::Argument& argument : whole.arguments) {
    if (argument.is_node) {
      BLASD_ASSIGN_OR_RETURN(spec.operands.emplace_back(), ValueOf(argument.index));
    } else {
      spec.operands.emplace_back(split_.scalars[argument.index]);
    }
  }
  Append(node, std::move(spec));
  return absl::OkStatus();
}

void TileJob::AddMerge(uint32_t node, const Piece& partials) {
  const engine::Node& whole = split_.graph.nodes[node];
  const PartialsOf of = {whole.op, WideType(whole.shape.type)};
  Append(node, {.op = Op::kMerge, .x = {partials}, .partials_of = of});
}

absl::StatusOr<NodeRef> TileJob::ValueOf(uint32_t node) {
  if (nodes_.contains(node)) return nodes_[node];
  const Array* kept = split_.kept[node].get();
  if (kept == nullptr) {
    BLASD_RETURN_IF_ERROR(AddNode(node));
    return nodes_[node];
  }
  const bool is_single = kept->length == 1;
  const Buffer* buffer = is_single ? Resident::BufferOf(kept->store) : nullptr;
  if (buffer == nullptr) {
    const ChunkSource source =
        SourceAt(*kept->store, is_single ? 0 : start_.item * SizeOf(kept->type));
    BLASD_ASSIGN_OR_RETURN(Buffer sent, client_.Upload(kept->type, is_single ? 1 : items_, source));
    buffer = &kept_values_.emplace_back(std::move(sent));
  }
  if (IsPartial(kept->type)) {
    AddMerge(node, buffer->Rows(1));
  } else {
    Append(node, {.op = Op::kLoad, .x = {buffer->All()}});
  }
  return nodes_[node];
}

void TileJob::Append(uint32_t node, NodeSpec spec) {
  nodes_[node] = {static_cast<uint32_t>(spec_.nodes.size())};
  spec_.nodes.push_back(std::move(spec));
  origins_.push_back(node);
}

void TileJob::StorePartial(uint32_t node, Destination destination, int64_t first_position) {
  spec_.outputs.push_back({.name = absl::StrCat(spec_.outputs.size()),
                           .node = nodes_.at(node).index,
                           .destination = destination,
                           .first_position = first_position});
}

absl::Status TileJob::AddDownload(const Download& download) {
  BLASD_ASSIGN_OR_RETURN(const NodeRef value, ValueOf(download.node));
  // The engine gives a merged position only as i64, since it cannot know the vector's length.
  const DType type = IsInteger(download.array->type) ? DType::kI64 : download.array->type;
  spec_.outputs.push_back({absl::StrCat(spec_.outputs.size()), value.index, type});
  downloads_[spec_.outputs.back().name] = &download;
  return absl::OkStatus();
}

absl::Status TileJob::Run(Report& report) && {
  if (spec_.nodes.empty()) return absl::OkStatus();
  spec_.reproducible = split_.graph.reproducible;
  // Never `fail`, which would also fail on a value that is only on its way to another phase.
  const bool checked = split_.graph.check != CheckMode::kOff;
  Outcome outcome = client_.Run(spec_, {.check = checked ? CheckMode::kReport : CheckMode::kOff});
  BLASD_RETURN_IF_ERROR(outcome.status);
  for (const auto& [batch, store] : written_) BLASD_RETURN_IF_ERROR(tiles_.at(batch).Save(*store));
  for (const Output& output : outcome.outputs) {
    BLASD_RETURN_IF_ERROR(Save(output, *downloads_.at(output.name)->array));
  }
  for (Finding& finding : outcome.report) {
    if (finding.side != Side::kOutput) {
      finding.node = origins_[finding.node];
    } else if (const std::optional<Finding>& check = downloads_.at(finding.operand)->check) {
      finding.node = check->node;
      finding.operand = check->operand;
    } else {
      continue;
    }
    report.Add(finding, start_);
  }
  return absl::OkStatus();
}

absl::Status TileJob::Save(const Output& output, const Array& array) const {
  const int64_t offset = start_.item * SizeOf(array.type);
  if (output.type == array.type) {
    return array.store->Write(offset, std::as_bytes(std::span(output.data)));
  }
  std::vector<int32_t> low_halves(output.count);
  for (size_t i = 0; i < low_halves.size(); ++i) {
    std::memcpy(&low_halves[i], &output.data[i * sizeof(int64_t)], sizeof(int32_t));
  }
  return array.store->Write(offset, std::as_bytes(std::span(low_halves)));
}

}  // namespace blasd::stream
