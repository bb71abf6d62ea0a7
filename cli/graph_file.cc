#include "cli/graph_file.h"

#include <algorithm>
#include <complex>
#include <limits>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "blasd/text.h"
#include "cli/formats/diagnostic.h"
#include "cli/formats/input_file.h"
#include "cli/formats/json_text.h"

namespace blasd::cli {
namespace {

using nlohmann::json;
using Names = std::vector<std::string>;

// Room for the largest graph that the daemon takes, yet a checkpoint given by mistake is not read.
constexpr int64_t kMaxGraphBytes = int64_t{64} << 20;

// A place in the file.
struct Field {
  const json& value;
  std::string path;  // As in "nodes[3].x".

  bool Has(const std::string& key) const { return value.contains(key); }
  Field Member(const std::string& key) const {
    return {value[key], path.empty() ? key : absl::StrCat(path, ".", key)};
  }

  // The items of a list, or else this field as a list of one.
  std::vector<Field> Items() const {
    if (!value.is_array()) return {*this};
    std::vector<Field> items;
    for (const json& item : value)
      items.push_back({item, absl::StrCat(path, "[", items.size(), "]")});
    return items;
  }

  absl::Status Refuse(const std::string& cause) const {
    return Fail(Error::kInvalidValue, path, path.empty() ? "" : ": ", cause);
  }

  absl::Status Expected(const std::string& wanted) const {
    constexpr size_t kShown = 60;
    return Refuse(absl::StrCat("got ", Shorten(value.dump(), kShown), "; expected ", wanted));
  }

  // A misspelt field is refused, since ignoring it would change the answer.
  absl::Status ExpectObject(const Names& required, Names optional) const {
    optional.insert(optional.begin(), required.begin(), required.end());
    const std::string fields = absl::StrJoin(optional, ", ");
    if (!value.is_object()) return Expected(absl::StrCat("an object with ", fields));
    for (const auto& [key, member] : value.items()) {
      if (std::ranges::count(optional, key) == 0) {
        return Member(key).Refuse(absl::StrCat("no such field here; the fields are ", fields));
      }
    }
    for (const std::string& key : required) {
      if (!Has(key)) return Refuse(absl::StrCat("the field \"", key, "\" is missing"));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> Text(const char* wanted) const {
    if (!value.is_string()) return Expected(wanted);
    return value.get<std::string>();
  }
};

absl::StatusOr<Op> ParseOp(const Field& node) {
  if (!node.Has("op")) return node.Expected(R"(an object with an "op")");
  Names names;
  for (int i = 0; i < kOpCount; ++i) {
    names.emplace_back(Name(static_cast<Op>(i)));
    if (node.value["op"] == names.back()) return static_cast<Op>(i);
  }
  return node.Member("op").Expected(absl::StrCat("one of ", absl::StrJoin(names, ", ")));
}

Names FieldsOf(Op op) {
  if (IsArithmetic(op)) return {"op", "operands"};
  Names fields = {"op", "x"};
  if (IsPaired(op)) fields.emplace_back("y");
  if (op == Op::kScal || op == Op::kAxpy) fields.emplace_back("alpha");
  return fields;
}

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

absl::StatusOr<DType> ParseOutputType(const Field& field) {
  for (const DType type :
       {DType::kF32, DType::kF64, DType::kC64, DType::kC128, DType::kI32, DType::kI64}) {
    if (field.value == Name(type)) return type;
  }
  return field.Expected("one of f32, f64, c64, c128, i32, i64");
}

class Parser {
 public:
  explicit Parser(GraphInputs& inputs) : inputs_(&inputs) {}

  absl::StatusOr<GraphFile> Parse(const Field& root) && {
    BLASD_RETURN_IF_ERROR(root.ExpectObject({"nodes"}, {"outputs"}));
    for (const Field& node : root.Member("nodes").Items()) BLASD_RETURN_IF_ERROR(AddNode(node));
    if (root.Has("outputs")) {
      for (const Field& out : root.Member("outputs").Items()) BLASD_RETURN_IF_ERROR(AddOutput(out));
    }
    return std::move(graph_);
  }

 private:
  absl::Status AddNode(const Field& field) {
    NodeSpec node;
    BLASD_ASSIGN_OR_RETURN(node.op, ParseOp(field));
    BLASD_RETURN_IF_ERROR(
        field.ExpectObject(FieldsOf(node.op), IsWrite(node.op) ? Names{} : Names{"name"}));
    for (const auto& [key, batch] : {std::pair("x", &node.x), std::pair("y", &node.y)}) {
      if (!field.Has(key)) continue;
      const Field vectors = field.Member(key);
      if (const std::optional<NodeRef> value = FindValue(vectors.value)) {
        if (!IsReduction(node.op))
          return vectors.Expected("an input; only reductions take a value");
        node.operands.emplace_back(*value);
        continue;
      }
      const bool writes = IsWrite(node.op) && batch == (IsPaired(node.op) ? &node.y : &node.x);
      for (const Field& item : vectors.Items()) {
        BLASD_ASSIGN_OR_RETURN(const Batch pieces, ParseVectors(item, writes));
        batch->insert(batch->end(), pieces.begin(), pieces.end());
      }
    }
    if (field.Has("alpha")) {
      BLASD_ASSIGN_OR_RETURN(node.operands.emplace_back(), ParseOperand(field.Member("alpha")));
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
  absl::StatusOr<Batch> ParseVectors(const Field& field, bool writes) {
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
    absl::StatusOr<Batch> batch = inputs_->Use(*file, patterns, layout, writes);
    if (!batch.ok()) return formats::Within(field.path, batch.status());
    return batch;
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
      BLASD_ASSIGN_OR_RETURN(output.type, ParseOutputType(field.Member("type")));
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
  BLASD_ASSIGN_OR_RETURN(const std::unique_ptr<formats::InputFile> file,
                         formats::InputFile::Open(path));
  if (file->size() > kMaxGraphBytes) {
    return Fail(Error::kInvalidSize, "it has ", file->size(), " bytes; a graph may have ",
                kMaxGraphBytes);
  }
  BLASD_ASSIGN_OR_RETURN(const std::string text, file->ReadText(0, file->size()));
  BLASD_ASSIGN_OR_RETURN(const json root, formats::ParseJson(text));
  return Parser(inputs).Parse({root, ""});
}

}  // namespace

absl::StatusOr<GraphFile> ReadGraphFile(const std::string& path, GraphInputs& inputs) {
  absl::StatusOr<GraphFile> graph = Read(path, inputs);
  if (!graph.ok()) return formats::Within(path, graph.status());
  return graph;
}

}  // namespace blasd::cli
