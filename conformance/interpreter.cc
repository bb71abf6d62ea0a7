#include "conformance/interpreter.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <utility>

namespace blasd::conformance {
namespace {

// One vector of a batch.
struct Item {
  BufferId buffer = 0;
  int64_t first = 0;
  int64_t n = 0;
  int64_t step = 1;

  int64_t operator[](int64_t i) const { return first + i * step; }
  bool operator==(const Item&) const = default;
};

using Items = std::vector<Item>;

bool ReturnsQuickly(Op op, const Piece& piece) {
  return piece.n <= 0 || piece.count <= 0 || (piece.inc <= 0 && !IsPaired(op) && op != Op::kLoad);
}

Items ItemsOf(Op op, const Batch& batch) {
  Items items;
  for (const Piece& piece : batch) {
    for (int64_t b = 0; b < piece.count; ++b) {
      if (ReturnsQuickly(op, piece)) {
        items.push_back({piece.buffer});
        continue;
      }
      const int64_t start = piece.offset + b * piece.stride.value_or(piece.n * std::abs(piece.inc));
      items.push_back({piece.buffer, start + (piece.n - 1) * std::max<int64_t>(-piece.inc, 0),
                       piece.n, piece.n == 1 ? 1 : piece.inc});
    }
  }
  return items;
}

// Whether each node writes, or has a value that a write or an output needs.
std::vector<bool> FindLiveNodes(const GraphSpec& graph) {
  std::vector<bool> live(graph.nodes.size());
  for (const OutputSpec& output : graph.outputs) live[output.node] = true;
  for (size_t i = graph.nodes.size(); i-- > 0;) {
    if (!live[i] && !IsWrite(graph.nodes[i].op)) continue;
    live[i] = true;
    for (const Operand& operand : graph.nodes[i].operands) {
      if (const auto* ref = std::get_if<NodeRef>(&operand)) live[ref->index] = true;
    }
  }
  return live;
}

// What the type of a node's result depends on.
struct Widest {
  bool wide = false;
  bool complex = false;

  void Include(DType type) {
    wide |= IsWide(type);
    complex |= IsComplex(type);
  }

  DType ResultOf(Op op) const {
    if (op == Op::kIamax || op == Op::kIamin ||
        (op >= Op::kCountNan && op <= Op::kFirstNonfinite) ||
        (op >= Op::kLess && op <= Op::kIsFinite)) {
      return DType::kI64;
    }
    const bool is_magnitude = op == Op::kAbs || (IsReduction(op) && !IsPaired(op));
    if (complex && !is_magnitude) return wide ? DType::kC128 : DType::kC64;
    return wide ? DType::kF64 : DType::kF32;
  }
};

// An operand as later nodes see it.
struct Numbers {
  bool complex = false;
  std::vector<Number> items;

  Number operator[](size_t item) const { return items[items.size() == 1 ? 0 : item]; }
};

class Interpreter {
 public:
  Interpreter(const GraphSpec& graph, CheckMode check, const std::map<BufferId, HostArray>& buffers,
              const Outcome& witness)
      : graph_(graph), check_(check), witness_(witness), live_(FindLiveNodes(graph)) {
    for (const auto& [id, array] : buffers) result_.buffers.emplace(id, ExpectedArray{array});
    result_.values.resize(graph.nodes.size());
  }

  Expectation Run() && {
    const auto nodes = static_cast<uint32_t>(graph_.nodes.size());
    for (uint32_t i = 0; i < nodes && check_ == CheckMode::kFail; ++i) CheckInputs(i);
    for (uint32_t i = 0; i < nodes && !result_.stopped; ++i) {
      if (check_ == CheckMode::kReport) CheckInputs(i);
      RunNode(i);
    }

    return std::move(result_);
  }

 private:
  DType TypeOf(BufferId id) const { return result_.buffers.at(id).elements.type(); }

  std::vector<Number> Gather(const Item& item) const {
    const HostArray& array = result_.buffers.at(item.buffer).elements;
    std::vector<Number> elements(item.n);
    for (int64_t i = 0; i < item.n; ++i) elements[i] = array.Get(item[i]);
    return elements;
  }

  Numbers Resolve(const Operand& operand) const {
    if (const auto* constant = std::get_if<Constant>(&operand)) {
      return {std::holds_alternative<Number>(constant->value),
              {std::visit([](auto value) { return Number(value); }, constant->value)}};
    }
    const ExpectedValue& value = result_.values[std::get<NodeRef>(operand).index];
    Numbers numbers{IsComplex(value.type)};
    for (const Estimate& item : value.items) numbers.items.push_back(item.Rounded(DType::kF64));
    return numbers;
  }

  void Check(Finding finding, const Items& items) {
    if (std::ranges::all_of(items, [](const Item& item) { return item.n == 0; })) return;
    for (int64_t b = 0; b < std::ssize(items); ++b) {
      const HostArray& array = result_.buffers.at(items[b].buffer).elements;
      for (int64_t i = 0; i < items[b].n; ++i) {
        Count(array.type(), array.Get(items[b][i]), {b, i}, finding);
      }
    }
    result_.stopped |= check_ == CheckMode::kFail && finding.first_nonfinite.has_value();
    result_.report.push_back(std::move(finding));
  }

  void CheckInputs(uint32_t index) {
    const NodeSpec& node = graph_.nodes[index];
    if (!live_[index] || node.op == Op::kLoad) return;
    for (const Batch* batch : {&node.x, &node.y}) {
      Items items = ItemsOf(node.op, *batch);
      if (std::ranges::find(seen_, items) != seen_.end()) continue;
      const bool is_x = batch == &node.x;
      if (is_x || node.op != Op::kCopy) Check({index, is_x ? "x" : "y", Side::kBefore}, items);
      seen_.push_back(std::move(items));
    }
  }

  void RunNode(uint32_t index) {
    const NodeSpec& node = graph_.nodes[index];
    if (std::ranges::any_of(node.x, [&](const Piece& p) { return ReturnsQuickly(node.op, p); })) {
      result_.quick_returns.push_back(index);
    }
    if (!live_[index]) return;
    if (IsWrite(node.op)) return Write(index);
    result_.values[index] = {ResultType(node), Evaluate(node)};
    AdoptWitness(index);
  }

  DType ResultType(const NodeSpec& node) const {
    Widest widest;
    for (const Piece& piece : node.x) widest.Include(TypeOf(piece.buffer));
    bool all_constant = node.x.empty();
    // A condition chooses a number, and is no part of it.
    for (const Operand& operand : std::span(node.operands).subspan(node.op == Op::kWhere ? 1 : 0)) {
      if (const auto* ref = std::get_if<NodeRef>(&operand)) {
        widest.Include(result_.values[ref->index].type);
        all_constant = false;
      } else {
        widest.complex |= Resolve(operand).complex;
      }
    }
    widest.wide |= all_constant;
    return widest.ResultOf(node.op);
  }

  std::vector<Estimate> Evaluate(const NodeSpec& node) const {
    std::vector<Estimate> value;
    if (node.operands.empty()) {
      const Items x = ItemsOf(node.op, node.x);
      const Items y = ItemsOf(node.op, node.y);
      for (size_t b = 0; b < x.size(); ++b) {
        if (node.op == Op::kLoad) {
          for (const Number element : Gather(x[b])) value.push_back({element});
        } else {
          value.push_back(Reduce(node.op, TypeOf(x[b].buffer), Gather(x[b]),
                                 y.empty() ? std::vector<Number>() : Gather(y[b])));
        }
      }
      return value;
    }
    std::vector<Numbers> operands;
    bool complex = false;
    size_t count = 1;
    for (const Operand& operand : node.operands) {
      const Numbers& numbers = operands.emplace_back(Resolve(operand));
      complex |= numbers.complex;
      if (numbers.items.size() != 1) count = numbers.items.size();
    }
    if (IsReduction(node.op)) {
      return {Reduce(node.op, complex ? DType::kC128 : DType::kF64, operands.front().items,
                     operands.back().items)};
    }
    std::vector<Number> arguments(operands.size());
    for (size_t b = 0; b < count; ++b) {
      for (size_t k = 0; k < operands.size(); ++k) arguments[k] = operands[k][b];
      value.push_back(Calculate(node.op, complex, arguments));
    }
    return value;
  }

  void AdoptWitness(uint32_t index) {
    std::vector<Estimate>& items = result_.values[index].items;
    for (const OutputSpec& spec : graph_.outputs) {
      if (spec.node != index) continue;
      const auto output = std::ranges::find(witness_.outputs, spec.name, &Output::name);
      if (output == witness_.outputs.end() || !IsWide(output->type)) continue;
      const HostArray seen = ToArray(*output);
      for (int64_t b = 0; b < std::min(seen.length(), std::ssize(items)); ++b) {
        if (items[b].Allows(seen.type(), seen.Get(b))) items[b] = {seen.Get(b)};
      }
    }
  }

  void Write(uint32_t index) {
    const NodeSpec& node = graph_.nodes[index];
    const Items x = ItemsOf(node.op, node.x);
    const Items targets = node.op == Op::kScal ? x : ItemsOf(node.op, node.y);
    const Numbers alphas = node.op == Op::kCopy ? Numbers{false, {1}} : Resolve(node.operands[0]);
    for (size_t b = 0; b < x.size(); ++b) {
      result_.written.insert(targets[b].buffer);
      if (node.op == Op::kScal && alphas[b] == 1.0) continue;
      if (node.op == Op::kAxpy && alphas[b] == 0.0) continue;
      WriteItem(node.op, alphas.complex ? Scalar(alphas[b]) : Scalar(alphas[b].real()), x[b],
                targets[b]);
    }
    if (check_ == CheckMode::kOff) return;
    Check({index, node.op == Op::kScal ? "x" : "y", Side::kAfter}, targets);
  }

  void WriteItem(Op op, const Scalar& alpha, const Item& x, const Item& y) {
    const ExpectedArray& from = result_.buffers.at(x.buffer);
    ExpectedArray& to = result_.buffers.at(y.buffer);
    to.slack.resize(to.elements.length(), kSameBits);
    const DType type = to.elements.type();
    for (int64_t i = 0; i < x.n; ++i) {
      const double inherited = from.slack.empty() ? kSameBits : from.slack[x[i]];
      if (op == Op::kCopy) {
        std::ranges::copy(from.elements.bytes(x[i]), to.elements.bytes(y[i]).begin());
        to.slack[y[i]] = inherited;
        continue;
      }
      const Number element = from.elements.Get(x[i]);
      const Product product = op == Op::kScal ? Scal(type, alpha, element)
                                              : Axpy(type, alpha, element, to.elements.Get(y[i]));
      to.elements.Set(y[i], product.value);
      to.slack[y[i]] = std::max({product.slack, inherited, to.slack[y[i]]});
    }
  }

  const GraphSpec& graph_;
  const CheckMode check_;
  const Outcome& witness_;
  const std::vector<bool> live_;
  std::vector<Items> seen_;  // Operands that a node has used.
  Expectation result_;
};

}  // namespace

Expectation Interpret(const GraphSpec& graph, CheckMode check,
                      const std::map<BufferId, HostArray>& buffers, const Outcome& witness) {
  return Interpreter(graph, check, buffers, witness).Run();
}

HostArray ToArray(const Output& output) {
  HostArray array(output.type, std::ssize(output.data) / SizeOf(output.type));
  std::ranges::copy(std::as_bytes(std::span(output.data)).first(array.bytes().size()),
                    array.bytes().begin());
  return array;
}

}  // namespace blasd::conformance
