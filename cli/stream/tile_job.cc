#include "cli/stream/tile_job.h"

#include <bit>
#include <complex>
#include <cstring>
#include <span>
#include <utility>

#include "cli/stream/partials.h"
#include "cli/stream/resident.h"

namespace blasd::stream {
namespace {

// Positions and counts are exact in f64 for any data that fits on a disk.
std::vector<double> AsDoubles(const Output& output) {
  std::vector<double> numbers(output.data.size() / sizeof(double));
  for (size_t i = 0; i < numbers.size(); ++i) {
    int64_t bits = 0;
    std::memcpy(&bits, &output.data[i * sizeof(bits)], sizeof(bits));
    numbers[i] = IsInteger(output.type) ? static_cast<double>(bits) : std::bit_cast<double>(bits);
  }
  return numbers;
}

}  // namespace

absl::StatusOr<std::map<uint32_t, TileJob::Results>> TileJob::Run(Report* report) && {
  for (const int batch : sweep_.batches) {
    const engine::ValidPiece& grid = GridOf(batch);
    BLASD_ASSIGN_OR_RETURN(
        LoadedTile tile, LoadedTile::Load(client_, program_.views[grid.buffer], grid, place_.tile));
    tiles_.emplace(batch, std::move(tile));
  }
  for (const uint32_t node : sweep_.nodes) BLASD_RETURN_IF_ERROR(AddNode(node));

  // Never `fail`, which would also fail on a value that is only on its way to another sweep.
  Outcome outcome =
      client_.Run(spec_, {.check = report != nullptr ? CheckMode::kReport : CheckMode::kOff});
  BLASD_RETURN_IF_ERROR(outcome.status);
  for (const int batch : sweep_.written) {
    const Array& array = *program_.views[GridOf(batch).buffer].array;
    BLASD_RETURN_IF_ERROR(tiles_.at(batch).Save(array.target ? *array.target : *array.now));
  }
  for (Finding& finding : outcome.report) {
    if (finding.side == Side::kOutput) continue;
    finding.node = origins_[finding.node];
    report->Add(finding,
                {place_.items_before + place_.tile.first_item, place_.tile.first_position});
  }

  std::map<uint32_t, Results> results;
  for (size_t i = 0; i < spec_.outputs.size(); ++i) {
    const auto [entry, is_first] = results.try_emplace(origins_[spec_.outputs[i].node]);
    (is_first ? entry->second.numbers : entry->second.magnitudes) = AsDoubles(outcome.outputs[i]);
  }
  return results;
}

absl::Status TileJob::AddNode(uint32_t index) {
  const engine::Node& node = program_.graph.nodes[index];
  NodeSpec spec{.op = node.op};
  if (node.x != engine::kNoBatch) spec.x = tiles_.at(node.x).batch();
  if (node.y != engine::kNoBatch) spec.y = tiles_.at(node.y).batch();
  if (node.op == Op::kLoad) {
    const Piece items = spec.x.front();
    spec.x = {{.buffer = items.buffer,
               .offset = items.offset,
               .n = items.count,
               .inc = items.stride.value_or(1)}};
  }
  for (const engine::Argument& argument : node.arguments) {
    BLASD_ASSIGN_OR_RETURN(spec.operands.emplace_back(), OperandFor(argument));
  }
  const NodeRef added = nodes_[index] = Append(spec, index);

  if (const std::shared_ptr<Array>& value = program_.values[index]) {
    AddOutput(added, IsInteger(node.shape.type) ? DType::kI64 : value->type);
    if (const std::optional<Op> op = Partials::Companion(node.op); op && sweep_.cuts_items) {
      AddOutput(Append({.op = *op, .x = spec.x}, index), DType::kF64);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Operand> TileJob::OperandFor(const engine::Argument& argument) {
  if (!argument.is_node) return program_.scalars[argument.index];
  if (const auto found = nodes_.find(argument.index); found != nodes_.end()) return found->second;

  const Array& value = *program_.values[argument.index];
  const int64_t size = SizeOf(value.type);
  if (value.length == 1) {
    std::complex<double> number;
    BLASD_RETURN_IF_ERROR(
        value.now->Read(0, std::as_writable_bytes(std::span(&number, 1)).first(size)));
    return Constant{.value = IsComplex(value.type) ? Scalar(number) : Scalar(number.real())};
  }
  const int64_t first = place_.items_before + place_.tile.first_item;
  BLASD_ASSIGN_OR_RETURN(Buffer buffer, client_.Upload(value.type, place_.tile.items,
                                                       SourceAt(*value.now, first * size)));
  const NodeRef load = Append({.op = Op::kLoad, .x = {buffer.All()}}, argument.index);
  loaded_values_.push_back(std::move(buffer));
  return nodes_[argument.index] = load;
}

NodeRef TileJob::Append(NodeSpec node, uint32_t origin) {
  spec_.nodes.push_back(std::move(node));
  origins_.push_back(origin);
  return {static_cast<uint32_t>(origins_.size() - 1)};
}

void TileJob::AddOutput(NodeRef node, DType type) {
  spec_.outputs.push_back({.name = absl::StrCat(node.index), .node = node.index, .type = type});
}

const engine::ValidPiece& TileJob::GridOf(int batch) const {
  return program_.graph.batches[batch][place_.grid];
}

}  // namespace blasd::stream
