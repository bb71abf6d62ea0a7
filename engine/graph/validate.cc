#include "engine/graph/validate.h"

#include <algorithm>
#include <complex>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/escaping.h"
#include "blasd/error.h"
#include "blasd/limits.h"
#include "engine/graph/batch_rules.h"
#include "engine/graph/collision.h"
#include "engine/graph/piece.h"
#include "engine/graph/value_rules.h"

namespace blasd::engine {
namespace {

absl::Status CheckLimit(const char* what, size_t size, int64_t limit) {
  if (std::cmp_less_equal(size, limit)) return absl::OkStatus();
  return Fail(Error::kInvalidSize, what, size, ", past the limit of ", limit);
}

// Each method's errors name a field relative to what it was given; its caller adds the rest.
class Validator {
 public:
  Validator(CheckMode check, BufferLookup lookup) : lookup_(lookup) { graph_.check = check; }

  absl::StatusOr<ValidJob> Run(const GraphSpec& spec) && {
    BLASD_RETURN_IF_ERROR(CheckLimit("the number of nodes is ", spec.nodes.size(), kMaxNodes));
    BLASD_RETURN_IF_ERROR(
        CheckLimit("the number of outputs is ", spec.outputs.size(), kMaxOutputs));
    graph_.nodes.reserve(spec.nodes.size());
    largest_.reserve(spec.nodes.size());
    graph_.outputs.reserve(spec.outputs.size());
    output_names_.reserve(spec.outputs.size());
    for (size_t i = 0; i < spec.nodes.size(); ++i) {
      const absl::Status status = AddNode(spec.nodes[i]);
      if (!status.ok()) return Within(absl::StrCat("nodes[", i, "]"), status);
    }
    for (size_t i = 0; i < spec.outputs.size(); ++i) {
      const absl::Status status = AddOutput(spec.outputs[i]);
      if (!status.ok()) return Within(absl::StrCat("outputs[", i, "]"), status);
    }
    if (FindCollision(destinations_) != Collision::kNone) {
      return Fail(Error::kInvalidValue, "outputs: two destinations overlap; they must be apart");
    }
    graph_.batches.resize(batch_indices_.size());
    while (!batch_indices_.empty()) {
      auto entry = batch_indices_.extract(batch_indices_.begin());
      graph_.batches[entry.mapped()] = std::move(entry.key());
    }
    return ValidJob{std::move(graph_), std::move(inputs_)};
  }

 private:
  absl::StatusOr<uint32_t> UseBuffer(BufferId id) {
    const auto [entry, is_new] = buffer_indices_.try_emplace(id, inputs_.buffers.size());
    if (!is_new) return entry->second;
    BLASD_RETURN_IF_ERROR(
        CheckLimit("it brings the graph's buffers to ", buffer_indices_.size(), kMaxBuffers));
    const absl::StatusOr<BufferShape> shape = lookup_(id);
    if (!shape.ok()) return Within(".buffer", shape.status());
    inputs_.buffers.push_back(id);
    graph_.buffers.push_back(*shape);
    return entry->second;
  }

  absl::StatusOr<Grid> ReadPiece(const Piece& piece, Op op) {
    BLASD_ASSIGN_OR_RETURN(const uint32_t buffer, UseBuffer(piece.buffer));
    const BufferShape shape = graph_.buffers[buffer];
    if (IsInteger(shape.type) && op != Op::kLoad) {
      return Fail(Error::kInvalidValue, ".buffer holds ", Name(shape.type), ", but ", Name(op),
                  " takes f16, bf16, f32, f64, c64 or c128");
    }
    return MakeGrid(piece, op, buffer, shape);
  }

  // Widens `type` to hold the batch's elements, even those of pieces with no items.
  absl::StatusOr<Grids> ReadBatch(const Batch& batch, const char* field, Node& node, DType& type) {
    if (batch.empty()) {
      return Fail(Error::kInvalidPointer, field, " is missing; ", Name(node.op),
                  " needs at least one piece there");
    }
    pieces_ += batch.size();
    BLASD_RETURN_IF_ERROR(CheckLimit("it brings the graph's pieces to ", pieces_, kMaxPieces));
    Grids grids;
    grids.reserve(batch.size());
    int64_t items = 0;
    int64_t elements = 0;
    for (size_t i = 0; i < batch.size(); ++i) {
      const absl::StatusOr<Grid> grid = ReadPiece(batch[i], node.op);
      if (!grid.ok()) {
        return Within(batch.size() > 1 ? absl::StrCat(field, "[", i, "]") : field, grid.status());
      }
      type = Widest(type, grid->type);
      node.quick_return |= grid->n == 0;
      if (grid->count == 0) continue;
      items += grid->count;
      if (items > kMaxItems || grid->n > (kMaxElements - elements) / grid->count) {
        return Fail(Error::kInvalidSize, field, " is past the limit of ", kMaxItems, " items or ",
                    kMaxElements, " elements in a batch");
      }
      elements += grid->n * grid->count;
      grids.push_back(*grid);
    }
    return grids;
  }

  int Intern(Grids grids) {
    const int next = static_cast<int>(batch_indices_.size());
    return batch_indices_.try_emplace(std::move(grids), next).first->second;
  }

  absl::StatusOr<ValueShape> ShapeOf(uint32_t node) const {
    if (node >= graph_.nodes.size()) {
      return Fail(Error::kInvalidValue, "it refers to node ", node, ", but only ",
                  graph_.nodes.size(), " nodes come before it");
    }
    const Node& source = graph_.nodes[node];
    if (IsWrite(source.op)) {
      return Fail(Error::kInvalidValue, "it refers to node ", node, ", but ", Name(source.op),
                  " has no value");
    }
    return source.shape;
  }

  absl::StatusOr<Argument> ReadOperand(const Operand& operand) {
    if (const auto* ref = std::get_if<NodeRef>(&operand)) {
      BLASD_ASSIGN_OR_RETURN(const ValueShape shape, ShapeOf(ref->index));
      return Argument{.is_node = true, .index = ref->index, .shape = shape};
    }
    const auto& constant = std::get<Constant>(operand);
    BLASD_RETURN_IF_ERROR(CheckLimit(".name's length is ", constant.name.size(), kMaxNameBytes));
    BLASD_RETURN_IF_ERROR(CheckMinimum(constant));
    inputs_.scalars.push_back(constant);
    const bool real = std::holds_alternative<double>(constant.value);
    return Argument{.index = static_cast<uint32_t>(inputs_.scalars.size() - 1),
                    .shape = {1, real ? DType::kF64 : DType::kC128}};
  }

  absl::Status ReadOperands(const NodeSpec& spec, size_t expected, Node& node) {
    if (spec.operands.size() != expected) {
      return Fail(Error::kInvalidValue, ".operands has ", spec.operands.size(), " entries, but ",
                  Name(spec.op), " takes ", expected, " here");
    }
    for (size_t i = 0; i < expected; ++i) {
      const absl::StatusOr<Argument> argument = ReadOperand(spec.operands[i]);
      if (!argument.ok()) return Within(absl::StrCat(".operands[", i, "]"), argument.status());
      node.arguments.push_back(*argument);
    }
    return absl::OkStatus();
  }

  static absl::Status CheckAlpha(const ValueShape& alpha, const Grids& x) {
    const int64_t items = CountItems(x);
    if (alpha.count != 1 && alpha.count != items) {
      return Fail(Error::kInvalidValue, ".operands[0], alpha, has ", alpha.count,
                  " items, but must have 1 or ", items, " like x");
    }
    const auto real = std::ranges::find_if_not(x, IsComplex, &Grid::type);
    if (IsComplex(alpha.type) && real != x.end()) {
      return Fail(Error::kInvalidValue, ".operands[0], alpha, is complex, but x holds ",
                  Name(real->type), " and needs a real alpha");
    }
    return absl::OkStatus();
  }

  absl::Status ReadNodeOverBatches(const NodeSpec& spec, Node& node) {
    DType type = DType::kF32;
    BLASD_ASSIGN_OR_RETURN(Grids x, ReadBatch(spec.x, ".x", node, type));
    BLASD_RETURN_IF_ERROR(ReadOperands(spec, OperandCount(spec.op), node));
    if (!node.arguments.empty()) BLASD_RETURN_IF_ERROR(CheckAlpha(node.arguments[0].shape, x));
    if (IsPaired(spec.op)) {
      BLASD_ASSIGN_OR_RETURN(Grids y, ReadBatch(spec.y, ".y", node, type));
      BLASD_RETURN_IF_ERROR(PairUp(x, y));
      if (IsWrite(spec.op)) BLASD_RETURN_IF_ERROR(Within(".y", CheckWrite(y, &x, proof_budget_)));
      node.y = Intern(std::move(y));
    }
    if (spec.op == Op::kScal)
      BLASD_RETURN_IF_ERROR(Within(".x", CheckWrite(x, nullptr, proof_budget_)));

    node.shape = {CountItems(x), ReductionType(spec.op, type)};
    if (spec.op == Op::kLoad) {
      if (spec.x.size() != 1 || spec.x[0].count != 1 || spec.x[0].n < 0 || spec.x[0].inc < 1) {
        return Fail(Error::kInvalidValue,
                    ".x must be one piece with count 1, n of 0 or more and inc of 1 or more");
      }
      BLASD_RETURN_IF_ERROR(CheckLimit(".x.n is ", x[0].n, kMaxItems));
      node.shape = {x[0].n, type};
    }
    for (const Grid& grid : x) largest_.back() = std::max(largest_.back(), grid.n);
    node.x = Intern(std::move(x));
    return absl::OkStatus();
  }

  absl::Status ReadReductionOfValues(const NodeSpec& spec, Node& node) {
    BLASD_RETURN_IF_ERROR(ReadOperands(spec, IsPaired(spec.op) ? 2 : 1, node));
    if (!std::ranges::all_of(node.arguments, &Argument::is_node)) {
      return Fail(Error::kInvalidValue, ".operands has a constant, but ", Name(spec.op),
                  " takes batches or the values of nodes");
    }
    const ValueShape& x = node.arguments.front().shape;
    const ValueShape& y = node.arguments.back().shape;
    if (x.count != y.count || IsComplex(x.type) != IsComplex(y.type)) {
      return Fail(Error::kInvalidValue, ".operands are ", x.count, " of ", Name(x.type), " and ",
                  y.count, " of ", Name(y.type),
                  "; they must have as many items, and be both real or both complex");
    }
    node.shape = {1, ReductionType(spec.op, Widest(x.type, y.type))};
    largest_.back() = x.count;
    return absl::OkStatus();
  }

  absl::Status AddNode(const NodeSpec& spec) {
    if (static_cast<int>(spec.op) >= kOpCount) {
      return Fail(Error::kNotImplemented, ".op is ", static_cast<int>(spec.op),
                  ", which this daemon does not know");
    }
    Node node{.op = spec.op};
    largest_.push_back(1);
    const bool over_values =
        IsArithmetic(spec.op) || (IsReduction(spec.op) && spec.x.empty() && !spec.operands.empty());
    if (over_values && !spec.x.empty()) {
      return Fail(Error::kInvalidValue, ".x is set, but ", Name(spec.op), " takes only operands");
    }
    if ((over_values || !IsPaired(spec.op)) && !spec.y.empty()) {
      return Fail(Error::kInvalidValue, ".y is set, but ", Name(spec.op), " takes none here");
    }
    if (!over_values) {
      BLASD_RETURN_IF_ERROR(ReadNodeOverBatches(spec, node));
    } else if (IsReduction(spec.op)) {
      BLASD_RETURN_IF_ERROR(ReadReductionOfValues(spec, node));
    } else {
      BLASD_RETURN_IF_ERROR(ReadOperands(spec, OperandCount(spec.op), node));
      BLASD_ASSIGN_OR_RETURN(node.shape, ArithmeticShape(spec.op, node.arguments));
    }
    graph_.nodes.push_back(std::move(node));
    return absl::OkStatus();
  }

  absl::StatusOr<Grid> ReadDestination(const Destination& destination, int64_t count) {
    BLASD_ASSIGN_OR_RETURN(const uint32_t buffer, UseBuffer(destination.buffer));
    const BufferShape shape = graph_.buffers[buffer];
    if (destination.stride < 1) {
      return Fail(Error::kInvalidValue, ".stride is ", destination.stride,
                  ", but must be 1 or more");
    }
    const Piece piece{.offset = destination.offset, .n = count, .inc = destination.stride};
    absl::StatusOr<Grid> grid = MakeGrid(piece, Op::kCopy, buffer, shape);
    if (!grid.ok()) {
      return Fail(Error::kInvalidSize, count, " results from offset ", destination.offset,
                  " at stride ", destination.stride, " do not fit in the buffer's ", shape.length,
                  " elements");
    }
    destinations_.push_back(*grid);
    return grid;
  }

  absl::Status AddOutput(const OutputSpec& spec) {
    BLASD_RETURN_IF_ERROR(CheckLimit(".name's length is ", spec.name.size(), kMaxNameBytes));
    if (spec.name.empty() || !output_names_.insert(spec.name).second) {
      return Fail(Error::kInvalidValue, ".name is \"", absl::Utf8SafeCEscape(spec.name),
                  "\", but each output needs a name of its own");
    }
    const absl::StatusOr<ValueShape> shape = ShapeOf(spec.node);
    if (!shape.ok()) return Within(".node", shape.status());
    GraphOutput output{spec.name, spec.node, spec.type.value_or(shape->type)};
    if (spec.destination) {
      const absl::StatusOr<Grid> grid = ReadDestination(*spec.destination, shape->count);
      if (!grid.ok()) return Within(".destination", grid.status());
      if (spec.type && spec.type != grid->type) {
        return Fail(Error::kInvalidValue, ".type is ", Name(*spec.type),
                    ", but its destination holds ", Name(grid->type));
      }
      output.type = grid->type;
      output.destination = *grid;
    }
    BLASD_RETURN_IF_ERROR(CheckOutputType(shape->type, largest_[spec.node], output.type));
    graph_.outputs.push_back(std::move(output));
    return absl::OkStatus();
  }

  BufferLookup lookup_;
  Graph graph_;
  Inputs inputs_;
  absl::flat_hash_map<BufferId, uint32_t> buffer_indices_;
  absl::flat_hash_map<Grids, int> batch_indices_;
  absl::flat_hash_set<std::string_view> output_names_;
  std::vector<int64_t> largest_;  // For each node, a bound on a position or count that it yields.
  Grids destinations_;
  size_t pieces_ = 0;
  int64_t proof_budget_ = kProofBudget;
};

}  // namespace

absl::StatusOr<ValidJob> Validate(const GraphSpec& spec, CheckMode check, BufferLookup lookup) {
  return Validator(check, lookup).Run(spec);
}

}  // namespace blasd::engine
