#include "engine/graph/node_rules.h"

#include <algorithm>
#include <string>
#include <utility>
#include <variant>

#include "absl/strings/str_join.h"
#include "blasd/error.h"
#include "blasd/limits.h"
#include "engine/graph/batch_rules.h"
#include "engine/graph/piece.h"
#include "engine/graph/value_rules.h"

namespace blasd::engine {
namespace {

bool Reads(Op op, DType type) {
  switch (InfoOf(type).kind) {
    case TypeKind::kReal:
      return op != Op::kMerge;
    case TypeKind::kComplex:
      return op != Op::kMerge && !InfoOf(op).reals_only;
    case TypeKind::kInteger:
      return op == Op::kLoad;
    case TypeKind::kPartial:
      return op == Op::kMerge;
  }
  return false;
}

// "f16, bf16, f32 or f64", for one.
std::string TypesReadBy(Op op) {
  std::vector<std::string> names;
  for (const TypeInfo& row : kTypes) {
    if (Reads(op, row.type)) names.emplace_back(row.name);
  }
  if (names.size() == 1) return names.front();
  return absl::StrCat(absl::StrJoin(names.begin(), names.end() - 1, ", "), " or ", names.back());
}

// Operand `index` of a write.
absl::Status CheckFactor(Op op, int index, const ValueShape& factor, const ValidBatch& x) {
  const char* name = OperandName(op, index);
  const auto refuse = [&](const auto&... why) {
    return FailAt(Error::kInvalidValue, absl::StrCat("operands[", index, "]"), ", ", name, why...);
  };
  const int64_t items = CountItems(x);
  if (factor.count != 1 && factor.count != items) {
    return refuse(", has ", factor.count, " items, but must have 1 or ", items, " like x");
  }
  if (!IsComplex(factor.type)) return absl::OkStatus();
  if (op == Op::kRotm || (op == Op::kRot && index == 0)) {
    return refuse(", is complex, but must be real");
  }
  const auto real = std::ranges::find_if_not(x, IsComplex, &ValidPiece::type);
  if (real == x.end()) return absl::OkStatus();
  return refuse(", is complex, but x holds ", Name(real->type), " and needs a real ", name);
}

absl::Status CheckPartialsOf(const std::optional<PartialsOf>& of) {
  if (!of) {
    return FailAt(Error::kInvalidValue, "partials_of",
                  " is missing; a merge of stored partials must name their reduction and type");
  }
  if (!IsKnown(of->reduction) || !IsReduction(of->reduction)) {
    return FailAt(Error::kInvalidValue, "partials_of.reduction",
                  " is not a reduction, and only those have partials");
  }
  if (!IsKnown(of->type) || !Reads(of->reduction, of->type)) {
    return FailAt(Error::kInvalidValue, "partials_of.type", " must be one that ",
                  Name(of->reduction), " takes: ", TypesReadBy(of->reduction));
  }
  return absl::OkStatus();
}

class NodeValidator {
 public:
  NodeValidator(const NodeSpec& spec, GraphBuilder& builder)
      : spec_(spec), builder_(builder), node_{.op = spec.op} {}

  absl::Status Run() && {
    BLASD_RETURN_IF_ERROR(RefuseUnusedFields());
    BLASD_RETURN_IF_ERROR(ReadFields());
    builder_.AddNode(std::move(node_), largest_integer_);
    return absl::OkStatus();
  }

 private:
  const OpInfo& info() const { return InfoOf(spec_.op); }

  bool IsOverValues() const {
    const bool takes_either = IsReduction(spec_.op) || spec_.op == Op::kMerge;
    return IsArithmetic(spec_.op) || (takes_either && spec_.x.empty() && !spec_.operands.empty());
  }

  absl::Status RefuseUnusedFields() const {
    if (IsOverValues() && !spec_.x.empty()) {
      return FailAt(Error::kInvalidValue, "x", " is set, but ", info().name,
                    " takes only operands");
    }
    if ((IsOverValues() || !IsPaired(spec_.op)) && !spec_.y.empty()) {
      return FailAt(Error::kInvalidValue, "y", " is set, but ", info().name, " takes none here");
    }
    if (spec_.partials_of && (spec_.op != Op::kMerge || IsOverValues())) {
      return FailAt(Error::kInvalidValue, "partials_of",
                    " is set, but only a merge of the partials in x takes it");
    }
    return absl::OkStatus();
  }

  absl::Status ReadFields() {
    switch (info().kind) {
      case OpKind::kReduction:
        return IsOverValues() ? ReadReductionOfValues() : ReadOverBatches();
      case OpKind::kWrite:
        return ReadOverBatches();
      case OpKind::kLoad:
        return ReadLoad();
      case OpKind::kMerge:
        return IsOverValues() ? ReadMergeOfNode() : ReadMergeOfStored();
      case OpKind::kArithmetic:
        return ReadArithmetic();
    }
    return absl::OkStatus();
  }

  absl::StatusOr<ValidPiece> ReadPiece(const Piece& piece) {
    BLASD_ASSIGN_OR_RETURN(const uint32_t buffer, builder_.UseBuffer(piece.buffer));
    const BufferShape shape = builder_.graph().buffers[buffer];
    if (!Reads(spec_.op, shape.type)) {
      return FailAt(Error::kInvalidValue, "buffer", " holds ", Name(shape.type), ", but ",
                    info().name, " takes ", TypesReadBy(spec_.op));
    }
    if (IsPartial(shape.type)) BLASD_RETURN_IF_ERROR(builder_.CheckPartials("buffer", shape.type));
    return ValidatePiece(piece, spec_.op, buffer, shape);
  }

  absl::StatusOr<ValidBatch> ReadBatch(const Batch& batch, const char* field) {
    if (batch.empty()) {
      return FailAt(Error::kInvalidPointer, field, " is missing; ", info().name,
                    " needs at least one piece there");
    }
    BLASD_RETURN_IF_ERROR(builder_.CountPieces(batch.size()));
    ValidBatch pieces;
    pieces.reserve(batch.size());
    int64_t items = 0;
    int64_t elements = 0;
    for (size_t i = 0; i < batch.size(); ++i) {
      const absl::StatusOr<ValidPiece> piece = ReadPiece(batch[i]);
      if (!piece.ok()) {
        return Within(batch.size() > 1 ? absl::StrCat(field, "[", i, "]") : field, piece.status());
      }
      widest_ = Widest(widest_, piece->type);
      node_.quick_return |= piece->n == 0;
      if (piece->count == 0) continue;
      items += piece->count;
      if (items > kMaxItems || piece->n > (kMaxElements - elements) / piece->count) {
        return FailAt(Error::kInvalidSize, field, " is past the limit of ", kMaxItems, " items or ",
                      kMaxElements, " elements in a batch");
      }
      elements += piece->n * piece->count;
      largest_integer_ = std::max(largest_integer_, piece->n);
      pieces.push_back(*piece);
    }
    return pieces;
  }

  absl::StatusOr<Argument> ReadOperand(const Operand& operand) {
    if (const auto* ref = std::get_if<NodeRef>(&operand)) {
      BLASD_ASSIGN_OR_RETURN(const ValueShape shape, builder_.ShapeOf(ref->index));
      return Argument{.is_node = true, .index = ref->index, .shape = shape};
    }
    const auto& constant = std::get<Constant>(operand);
    BLASD_RETURN_IF_ERROR(CheckLimit("'s length is ", constant.name.size(), kMaxNameBytes, "name"));
    BLASD_RETURN_IF_ERROR(CheckMinimum(constant));
    const bool real = std::holds_alternative<double>(constant.value);
    return Argument{.index = builder_.AddScalar(constant),
                    .shape = {1, real ? DType::kF64 : DType::kC128}};
  }

  absl::Status ReadOperands(size_t expected) {
    if (spec_.operands.size() != expected) {
      return FailAt(Error::kInvalidValue, "operands", " has ", spec_.operands.size(),
                    " entries, but ", info().name, " takes ", expected, " here");
    }
    for (size_t i = 0; i < expected; ++i) {
      const absl::StatusOr<Argument> argument = ReadOperand(spec_.operands[i]);
      if (!argument.ok()) return Within(absl::StrCat("operands[", i, "]"), argument.status());
      node_.arguments.push_back(*argument);
    }
    return absl::OkStatus();
  }

  // Reads the operands that stand in place of x and y.
  absl::Status ReadValuesAsBatches() {
    BLASD_RETURN_IF_ERROR(ReadOperands(info().batches));
    if (std::ranges::all_of(node_.arguments, &Argument::is_node)) return absl::OkStatus();
    return FailAt(Error::kInvalidValue, "operands", " has a constant, but ", info().name,
                  " takes batches or the values of nodes");
  }

  absl::Status ReadOverBatches() {
    BLASD_ASSIGN_OR_RETURN(ValidBatch x, ReadBatch(spec_.x, "x"));
    BLASD_RETURN_IF_ERROR(ReadOperands(info().operands));
    for (int i = 0; i < info().operands; ++i) {
      BLASD_RETURN_IF_ERROR(CheckFactor(spec_.op, i, node_.arguments[i].shape, x));
    }
    int64_t& budget = builder_.proof_budget();
    if (IsPaired(spec_.op)) {
      BLASD_ASSIGN_OR_RETURN(ValidBatch y, ReadBatch(spec_.y, "y"));
      BLASD_RETURN_IF_ERROR(PairUp(x, y));
      if (WritesBoth(spec_.op)) {
        BLASD_RETURN_IF_ERROR(Within("x", CheckWrite(x, nullptr, budget)));
        BLASD_RETURN_IF_ERROR(Within("y", CheckApart(y, x, budget)));
      } else if (IsWrite(spec_.op)) {
        BLASD_RETURN_IF_ERROR(Within("y", CheckWrite(y, &x, budget)));
      }
      node_.y = builder_.UseBatch(std::move(y));
    } else if (IsWrite(spec_.op)) {
      BLASD_RETURN_IF_ERROR(Within("x", CheckWrite(x, nullptr, budget)));
    }
    node_.shape = {CountItems(x), ReductionType(spec_.op, widest_)};
    node_.x = builder_.UseBatch(std::move(x));
    return absl::OkStatus();
  }

  absl::Status ReadLoad() {
    BLASD_ASSIGN_OR_RETURN(ValidBatch x, ReadBatch(spec_.x, "x"));
    BLASD_RETURN_IF_ERROR(ReadOperands(0));
    if (spec_.x.size() != 1 || spec_.x[0].count != 1 || spec_.x[0].n < 0 || spec_.x[0].inc < 1) {
      return FailAt(Error::kInvalidValue, "x",
                    " must be one piece with count 1, n of 0 or more and inc of 1 or more");
    }
    BLASD_RETURN_IF_ERROR(CheckLimit(" is ", x[0].n, kMaxItems, "x.n"));
    // f32 would round an integer above 2^24.
    node_.shape = {x[0].n, IsInteger(x[0].type) ? DType::kF64 : widest_};
    node_.x = builder_.UseBatch(std::move(x));
    return absl::OkStatus();
  }

  absl::Status ReadReductionOfValues() {
    BLASD_RETURN_IF_ERROR(ReadValuesAsBatches());
    const ValueShape& x = node_.arguments.front().shape;
    const ValueShape& y = node_.arguments.back().shape;
    if (x.count != y.count || IsComplex(x.type) != IsComplex(y.type)) {
      return FailAt(Error::kInvalidValue, "operands", " are ", x.count, " of ", Name(x.type),
                    " and ", y.count, " of ", Name(y.type),
                    "; they must have as many items, and be both real or both complex");
    }
    if (info().reals_only && IsComplex(x.type)) {
      return FailAt(Error::kInvalidValue, "operands[0]", " is complex, but ", info().name,
                    " takes real numbers");
    }
    node_.shape = {1, ReductionType(spec_.op, Widest(x.type, y.type))};
    largest_integer_ = x.count;
    return absl::OkStatus();
  }

  absl::Status ReadMergeOfStored() {
    BLASD_ASSIGN_OR_RETURN(ValidBatch x, ReadBatch(spec_.x, "x"));
    BLASD_RETURN_IF_ERROR(ReadOperands(0));
    BLASD_RETURN_IF_ERROR(CheckPartialsOf(spec_.partials_of));
    BecomeMerge(spec_.partials_of->reduction);
    node_.shape = {CountItems(x), ReductionType(node_.op, spec_.partials_of->type)};
    node_.x = builder_.UseBatch(std::move(x));
    return absl::OkStatus();
  }

  absl::Status ReadMergeOfNode() {
    BLASD_RETURN_IF_ERROR(ReadValuesAsBatches());
    const Node& source = builder_.graph().nodes[node_.arguments[0].index];
    if (!IsReduction(source.op)) {
      return FailAt(Error::kInvalidValue, "operands[0]", " is ", Name(source.op),
                    ", but merge takes a reduction or another merge");
    }
    BecomeMerge(source.op);
    node_.shape = {1, source.shape.type};
    node_.merges = MergeNeedsPartials(source, builder_.graph().reproducible);
    node_.stands_for_merge = !node_.merges;
    return absl::OkStatus();
  }

  void BecomeMerge(Op reduction) {
    node_.op = reduction;
    node_.merges = true;
    largest_integer_ = kMaxExactInteger;  // The parts may be of any length.
  }

  absl::Status ReadArithmetic() {
    BLASD_RETURN_IF_ERROR(ReadOperands(info().operands));
    BLASD_ASSIGN_OR_RETURN(node_.shape, ArithmeticShape(spec_.op, node_.arguments));
    return absl::OkStatus();
  }

  const NodeSpec& spec_;
  GraphBuilder& builder_;
  Node node_;
  DType widest_ = DType::kF32;  // Holds the elements of every piece, even one with no items.
  int64_t largest_integer_ = 1;
};

}  // namespace

absl::Status AddNode(const NodeSpec& spec, GraphBuilder& builder) {
  if (!IsKnown(spec.op)) {
    return FailAt(Error::kNotImplemented, "op", " is ", static_cast<int>(spec.op),
                  ", which this version of blasd does not know");
  }
  return NodeValidator(spec, builder).Run();
}

}  // namespace blasd::engine
