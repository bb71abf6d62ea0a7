#include "cli/graph_file.h"

#include <algorithm>
#include <complex>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "blasd/limits.h"
#include "cli/formats/diagnostic.h"
#include "cli/formats/disk_file.h"
#include "cli/formats/json_text.h"
#include "cli/json_field.h"
#include "cli/op_names.h"
#include "cli/pairing.h"

namespace blasd::cli {
namespace {

using nlohmann::json;
using Field = JsonField;
using Names = Field::Names;

std::optional<double> ParseReal(const json& value) {
  if (value.is_number()) return value.get<double>();
  if (value == "NaN") return std::numeric_limits<double>::quiet_NaN();
  if (value == "Infinity") return std::numeric_limits<double>::infinity();
  if (value == "-Infinity") return -std::numeric_limits<double>::infinity();
  return std::nullopt;
}

absl::StatusOr<Layout> ParseLayout(const Field& field) {
  Layout layout;
  for (const auto& [key, target] :
       {std::pair("axis", &layout.axis), std::pair("n", &layout.n), std::pair("incx", &layout.incx),
        std::pair("offset", &layout.offset), std::pair("stride", &layout.stride),
        std::pair("batch_count", &layout.batch_count)}) {
    if (!field.Has(key)) continue;
    const Field number = field.Member(key);
    if (!number.value.is_number_integer() ||
        (number.value.is_number_unsigned() && number.value.get<int64_t>() < 0)) {
      return number.Expected("a 64-bit integer");
    }
    *target = number.value.get<int64_t>();
  }
  return layout;
}

// A type of the same kind as `value`. Those of 16 bits are left out, since they are not printed.
absl::StatusOr<DType> ParseOutputType(const Field& field, DType value) {
  Names names;
  for (const TypeInfo& row : kTypes) {
    if (row.kind != InfoOf(value).kind || row.bytes < SizeOf(DType::kF32)) continue;
    if (field.value == row.name) return row.type;
    names.emplace_back(row.name);
  }
  return field.Expected(absl::StrCat(absl::StrJoin(names, " or "), " for this value"));
}

class Parser {
 public:
  explicit Parser(GraphInputs& inputs) : inputs_(&inputs) {}

  absl::StatusOr<GraphFile> Parse(const Field& root) && {
    BLASD_RETURN_IF_ERROR(root.ExpectObject({"nodes"}, {"outputs", "reproducible"}));
    if (root.Has("reproducible")) {
      const Field flag = root.Member("reproducible");
      if (!flag.value.is_boolean()) return flag.Expected("true or false");
      graph_.spec.reproducible = flag.value.get<bool>();
    }
    const std::vector<Field> nodes = root.Member("nodes").Items();
    if (std::ssize(nodes) > kMaxNodes) return TooMany(root.Member("nodes"), kMaxNodes);
    for (const Field& node : nodes) BLASD_RETURN_IF_ERROR(AddNode(node));
    BLASD_ASSIGN_OR_RETURN(const engine::ValidJob job, Validate(root.Member("nodes")));
    for (const engine::Node& node : job.graph.nodes) AddValue(node);
    if (!root.Has("outputs")) return std::move(graph_);

    const std::vector<Field> outputs = root.Member("outputs").Items();
    if (std::ssize(outputs) > kMaxOutputs) return TooMany(root.Member("outputs"), kMaxOutputs);
    for (const Field& output : outputs) BLASD_RETURN_IF_ERROR(AddOutput(output));
    BLASD_RETURN_IF_ERROR(Validate(root.Member("outputs")).status());
    return std::move(graph_);
  }

 private:
  static absl::Status TooMany(const Field& list, int64_t limit) {
    return list.Blame(Fail(Error::kInvalidSize, "it has ", list.value.size(),
                           " entries, past the limit of ", limit));
  }

  // Applies the engine's rules. A refusal gets the line of the entry of `list` that it names.
  absl::StatusOr<engine::ValidJob> Validate(const Field& list) const {
    absl::StatusOr<engine::ValidJob> job =
        inputs_->operands().Validate(graph_.spec, CheckMode::kOff);
    if (job.ok()) return job;
    const std::string at_fault = FieldOf(job.status());
    const std::vector<Field> entries = list.Items();
    const auto entry = std::ranges::find_if(
        entries, [&](const Field& each) { return at_fault.starts_with(each.path); });
    return WithContext((entry == entries.end() ? list : *entry).Line(), job.status());
  }

  // Arithmetic keeps the shape of its operands, and their tensors.
  void AddValue(const engine::Node& node) {
    formats::Shape& shape = graph_.shapes[graph_.types.size()];
    std::vector<TensorCount>& tensors = graph_.tensors[graph_.types.size()];
    for (const engine::Argument& argument : node.arguments) {
      if (!IsArithmetic(node.op) || !argument.is_node) continue;
      if (argument.shape.count != node.shape.count) continue;
      if (shape.size() < 2) shape = graph_.shapes[argument.index];
      if (tensors.empty()) tensors = graph_.tensors[argument.index];
    }
    if (shape.empty() || node.op == Op::kLoad) shape = {node.shape.count};
    if (shape.size() > 1) tensors.clear();
    graph_.types.push_back(node.shape.type);
  }

  absl::Status AddNode(const Field& field) {
    NodeSpec node;
    GraphInputs::Chosen x;
    GraphInputs::Chosen y;
    BLASD_ASSIGN_OR_RETURN(node.op, ParseOp(field));
    const bool is_merge = node.op == Op::kMerge;
    for (const auto& [key, side] : {std::pair("x", &x), std::pair("y", &y)}) {
      if (!field.Has(key)) continue;
      const Field vectors = field.Member(key);
      if (const std::optional<NodeRef> value = FindValue(vectors.value)) {
        if (!IsReduction(node.op) && !is_merge) {
          return vectors.Expected("an input; only reductions take a value");
        }
        node.operands.emplace_back(*value);
        continue;
      }
      if (is_merge) {
        return vectors.Expected(absl::StrCat("the name of a reduction's value: ", ValueNames()));
      }
      const bool writes = side == &x ? WritesX(node.op) : WritesY(node.op);
      for (const Field& item : vectors.Items()) {
        BLASD_ASSIGN_OR_RETURN(const auto chosen, ParseVectors(item, {node.op, writes}));
        side->Append(chosen);
      }
    }
    if (!x.batch.empty() && !y.batch.empty()) {
      if (const absl::Status status = PairUp(x, y, IsWrite(node.op)); !status.ok()) {
        return field.Blame(status);
      }
    }
    graph_.tensors.push_back(x.CountByTensor());
    if (graph_.tensors.back().empty()) graph_.tensors.back() = y.CountByTensor();
    graph_.has_blas_batch.push_back(x.has_blas_batch || y.has_blas_batch);
    node.x = std::move(x.batch);
    node.y = std::move(y.batch);
    graph_.shapes.push_back(x.result_shape);
    for (int i = 0; IsWrite(node.op) && i < InfoOf(node.op).operands; ++i) {
      BLASD_ASSIGN_OR_RETURN(node.operands.emplace_back(),
                             ParseOperand(field.Member(OperandName(node.op, i))));
    }
    if (field.Has("operands")) {
      for (const Field& operand : field.Member("operands").Items()) {
        BLASD_ASSIGN_OR_RETURN(node.operands.emplace_back(), ParseOperand(operand));
      }
    }
    if (field.Has("name")) BLASD_RETURN_IF_ERROR(NameNextNode(field.Member("name")));
    graph_.spec.nodes.push_back(std::move(node));
    return absl::OkStatus();
  }

  absl::Status NameNextNode(const Field& field) {
    BLASD_ASSIGN_OR_RETURN(const std::string name, field.Text("a name"));
    if (name.empty() || ParseReal(field.value)) return field.Expected("a name");
    if (inputs_->Find(name) != nullptr ||
        !graph_.values.emplace(name, graph_.spec.nodes.size()).second) {
      return field.Expected("a name that no input or earlier node has");
    }
    return absl::OkStatus();
  }

  // "x", "x.rows", "x.columns", or an object.
  absl::StatusOr<GraphInputs::Chosen> ParseVectors(const Field& field, Use use) {
    Layout layout;
    Names patterns;
    std::string name;
    if (field.value.is_string()) {
      name = field.value.get<std::string>();
      for (const auto& [suffix, axis] : {std::pair(".rows", -1), std::pair(".columns", 0)}) {
        if (layout.axis || inputs_->Find(name) != nullptr || !name.ends_with(suffix)) continue;
        name.erase(name.rfind('.'));
        layout.axis = axis;
      }
    } else {
      BLASD_RETURN_IF_ERROR(field.ExpectObject(
          {"in"}, {"tensor", "axis", "n", "incx", "offset", "stride", "batch_count"}));
      BLASD_ASSIGN_OR_RETURN(name, field.Member("in").Text("an input's name"));
      BLASD_ASSIGN_OR_RETURN(layout, ParseLayout(field));
      if (field.Has("tensor")) {
        for (const Field& pattern : field.Member("tensor").Items()) {
          BLASD_ASSIGN_OR_RETURN(patterns.emplace_back(),
                                 pattern.Text("a tensor's name or a glob"));
        }
      }
    }
    const formats::TensorFile* file = inputs_->Find(name);
    if (file == nullptr) {
      const std::string stem = name.substr(0, name.rfind('.'));
      if (field.value.is_string() && inputs_->Find(stem) != nullptr) {
        return field.Expected(
            absl::StrCat("\"", stem, "\", \"", stem, ".rows\" or \"", stem, ".columns\""));
      }
      return field.Refuse(absl::StrCat("nothing is named \"", name,
                                       "\" yet; the inputs (--in) are ", inputs_->Names(),
                                       ", and the earlier values ", ValueNames()));
    }
    absl::StatusOr<GraphInputs::Chosen> chosen = inputs_->Choose(*file, patterns, layout, use);
    if (!chosen.ok()) return field.Blame(chosen.status());
    return chosen;
  }

  absl::StatusOr<Operand> ParseOperand(const Field& field) const {
    const json& value = field.value;
    if (const std::optional<NodeRef> node = FindValue(value)) return *node;
    if (const std::optional<double> real = ParseReal(value)) return Constant{.value = *real};
    if (value.is_array() && value.size() == 2) {
      const std::optional<double> real = ParseReal(value[0]);
      const std::optional<double> imaginary = ParseReal(value[1]);
      if (real && imaginary) return Constant{.value = std::complex(*real, *imaginary)};
    }
    return field.Expected(absl::StrCat("a number, [re, im], or an earlier value: ", ValueNames()));
  }

  // A name, or {"name": ..., "type": ...}.
  absl::Status AddOutput(const Field& field) {
    if (field.value.is_object()) BLASD_RETURN_IF_ERROR(field.ExpectObject({"name"}, {"type"}));
    const Field name = field.value.is_object() ? field.Member("name") : field;
    const std::optional<NodeRef> value = FindValue(name.value);
    if (!value) return name.Expected(absl::StrCat("the name of a value: ", ValueNames()));
    OutputSpec output{.name = name.value.get<std::string>(), .node = value->index};
    if (field.Has("type")) {
      BLASD_ASSIGN_OR_RETURN(output.type,
                             ParseOutputType(field.Member("type"), graph_.types[output.node]));
    }
    graph_.spec.outputs.push_back(std::move(output));
    return absl::OkStatus();
  }

  std::optional<NodeRef> FindValue(const json& name) const {
    if (!name.is_string()) return std::nullopt;
    const auto found = graph_.values.find(name.get<std::string>());
    if (found == graph_.values.end()) return std::nullopt;
    return NodeRef{found->second};
  }

  std::string ValueNames() const {
    if (graph_.values.empty()) return "none";
    return absl::StrJoin(graph_.values, ", ",
                         [](std::string* out, const auto& value) { *out += value.first; });
  }

  GraphInputs* inputs_;
  GraphFile graph_;
};

absl::StatusOr<GraphFile> Read(const std::string& path, GraphInputs& inputs) {
  BLASD_ASSIGN_OR_RETURN(const formats::StorePtr file, formats::DiskFile::Open(path));
  BLASD_ASSIGN_OR_RETURN(const std::string text, formats::ReadJsonText(*file));
  BLASD_ASSIGN_OR_RETURN(const json root, formats::ParseJson(text));
  return Parser(inputs).Parse({text, root, ""});
}

}  // namespace

absl::StatusOr<GraphFile> ReadGraphFile(const std::string& path, GraphInputs& inputs) {
  absl::StatusOr<GraphFile> graph = Read(path, inputs);
  if (!graph.ok()) return WithContext(path, graph.status());
  return graph;
}

}  // namespace blasd::cli
