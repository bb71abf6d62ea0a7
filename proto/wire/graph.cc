#include "proto/wire/graph.h"

#include <complex>
#include <string>
#include <utility>
#include <variant>

#include "absl/strings/str_cat.h"
#include "blasd/error.h"
#include "blasd/text.h"

namespace blasd::wire {
namespace {

// Each enumerator on the wire is the contract's plus one, since zero means "left out".
static_assert(v1::DataType_MAX == static_cast<int>(DType::kI64) + 1);
static_assert(v1::Operation_MAX == kOpCount);
static_assert(v1::CheckMode_MAX == static_cast<int>(CheckMode::kFail) + 1);

template <typename Wire, typename Enum>
Wire EncodeEnum(Enum value) {
  return static_cast<Wire>(static_cast<int>(value) + 1);
}

template <typename Enum>
absl::StatusOr<Enum> DecodeEnum(int number, int last, absl::string_view field) {
  if (number == 0) return Fail(Error::kInvalidValue, field, " is missing");
  if (number < 0 || number > last) {
    return Fail(Error::kNotImplemented, field, " is ", number, "; this daemon knows 1 to ", last);
  }
  return static_cast<Enum>(number - 1);
}

// Puts "nodes[3]." before the field that `error` names. Paths are built on the way out of a
// failure, so that a graph of a million good pieces formats nothing.
absl::Status Within(absl::string_view list, size_t index, const absl::Status& error) {
  const size_t field = error.message().find(' ') + 1;
  return {error.code(), absl::StrCat(error.message().substr(0, field), list, "[", index, "].",
                                     error.message().substr(field))};
}

// Appends the decoded `messages` to `items`, which the request calls `list`.
template <typename Messages, typename Item, typename Message>
absl::Status DecodeEach(const Messages& messages, absl::StatusOr<Item> (*decode)(const Message&),
                        absl::string_view list, std::vector<Item>& items) {
  items.reserve(messages.size());
  for (const Message& message : messages) {
    absl::StatusOr<Item> item = decode(message);
    if (!item.ok()) return Within(list, items.size(), item.status());
    items.push_back(*std::move(item));
  }
  return absl::OkStatus();
}

void EncodePiece(const Piece& piece, v1::Piece& message) {
  message.set_buffer_id(piece.buffer);
  message.set_offset(piece.offset);
  message.set_n(piece.n);
  if (piece.inc != 1) message.set_inc(piece.inc);
  if (piece.stride) message.set_stride(*piece.stride);
  if (piece.count != 1) message.set_count(piece.count);
}

absl::StatusOr<Piece> DecodePiece(const v1::Piece& message) {
  if (!message.has_n()) return Fail(Error::kInvalidValue, "n is missing");
  Piece piece{.buffer = message.buffer_id(), .offset = message.offset(), .n = message.n()};
  if (message.has_inc()) piece.inc = message.inc();
  if (message.has_stride()) piece.stride = message.stride();
  if (message.has_count()) piece.count = message.count();
  return piece;
}

absl::Status EncodeConstant(const Constant& constant, v1::Constant& message) {
  BLASD_RETURN_IF_ERROR(CheckName(constant.name));
  message.set_name(constant.name);
  if (constant.minimum) message.set_minimum(*constant.minimum);
  if (const auto* complex = std::get_if<std::complex<double>>(&constant.value)) {
    message.mutable_complex()->set_real(complex->real());
    message.mutable_complex()->set_imag(complex->imag());
  } else {
    message.set_real(std::get<double>(constant.value));
  }
  return absl::OkStatus();
}

absl::StatusOr<Constant> DecodeConstant(const v1::Constant& message) {
  Constant constant{.value = message.real(), .name = message.name()};
  if (message.has_complex()) {
    constant.value = std::complex(message.complex().real(), message.complex().imag());
  } else if (!message.has_real()) {
    return Fail(Error::kInvalidValue, "value is missing; set real or complex");
  }
  if (message.has_minimum()) constant.minimum = message.minimum();
  return constant;
}

absl::StatusOr<Operand> DecodeOperand(const v1::Operand& message) {
  if (message.has_node()) return Operand(NodeRef{message.node()});
  if (!message.has_constant()) {
    return Fail(Error::kInvalidValue, "source is missing; set constant or node");
  }
  return DecodeConstant(message.constant());
}

absl::Status EncodeNode(const NodeSpec& node, v1::Node& message) {
  message.set_op(EncodeEnum<v1::Operation>(node.op));
  for (const Piece& piece : node.x) EncodePiece(piece, *message.add_x());
  for (const Piece& piece : node.y) EncodePiece(piece, *message.add_y());
  for (const Operand& operand : node.operands) {
    if (const auto* constant = std::get_if<Constant>(&operand)) {
      BLASD_RETURN_IF_ERROR(EncodeConstant(*constant, *message.add_operands()->mutable_constant()));
    } else {
      message.add_operands()->set_node(std::get<NodeRef>(operand).index);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<NodeSpec> DecodeNode(const v1::Node& message) {
  NodeSpec node;
  BLASD_ASSIGN_OR_RETURN(node.op, DecodeEnum<Op>(message.op(), v1::Operation_MAX, "op"));
  BLASD_RETURN_IF_ERROR(DecodeEach(message.x(), DecodePiece, "x", node.x));
  BLASD_RETURN_IF_ERROR(DecodeEach(message.y(), DecodePiece, "y", node.y));
  BLASD_RETURN_IF_ERROR(DecodeEach(message.operands(), DecodeOperand, "operands", node.operands));
  return node;
}

absl::Status EncodeOutput(const OutputSpec& output, v1::Output& message) {
  BLASD_RETURN_IF_ERROR(CheckName(output.name));
  message.set_name(output.name);
  message.set_node(output.node);
  if (output.type) message.set_type(Encode(*output.type));
  if (output.destination) {
    message.mutable_destination()->set_buffer_id(output.destination->buffer);
    message.mutable_destination()->set_offset(output.destination->offset);
    message.mutable_destination()->set_stride(output.destination->stride);
  }
  return absl::OkStatus();
}

absl::StatusOr<OutputSpec> DecodeOutput(const v1::Output& message) {
  if (!message.has_node()) return Fail(Error::kInvalidValue, "node is missing");
  OutputSpec output{.name = message.name(), .node = message.node()};
  if (message.type() != v1::DATA_TYPE_UNSPECIFIED) {
    BLASD_ASSIGN_OR_RETURN(output.type, Decode(message.type(), "type"));
  }
  if (message.has_destination()) {
    const v1::Destination& to = message.destination();
    output.destination = {.buffer = to.buffer_id(),
                          .offset = to.offset(),
                          .stride = to.has_stride() ? to.stride() : 1};
  }
  return output;
}

}  // namespace

absl::Status CheckName(const std::string& name) {
  if (IsUtf8(name)) return absl::OkStatus();
  return Fail(Error::kInvalidValue, "the name \"", Printable(name), "\" is not UTF-8");
}

v1::DataType Encode(DType type) { return EncodeEnum<v1::DataType>(type); }
v1::CheckMode Encode(CheckMode check) { return EncodeEnum<v1::CheckMode>(check); }

absl::Status Encode(const GraphSpec& spec, std::optional<CheckMode> check, v1::Graph& message) {
  for (const NodeSpec& node : spec.nodes) {
    BLASD_RETURN_IF_ERROR(EncodeNode(node, *message.add_nodes()));
  }
  for (const OutputSpec& output : spec.outputs) {
    BLASD_RETURN_IF_ERROR(EncodeOutput(output, *message.add_outputs()));
  }
  if (check) message.set_check(Encode(*check));
  return absl::OkStatus();
}

absl::Status Encode(uint64_t graph_id, const Bindings& bindings, v1::PreparedRun& message) {
  message.set_graph_id(graph_id);
  for (const Constant& scalar : bindings.scalars) {
    BLASD_RETURN_IF_ERROR(EncodeConstant(scalar, *message.add_scalars()));
  }
  for (const auto& [prepared, stand_in] : bindings.buffers) {
    v1::BufferBinding& binding = *message.add_buffers();
    binding.set_prepared_buffer_id(prepared);
    binding.set_buffer_id(stand_in);
  }
  return absl::OkStatus();
}

absl::StatusOr<DType> Decode(v1::DataType type, std::string_view field) {
  return DecodeEnum<DType>(type, v1::DataType_MAX, ToAbsl(field));
}

absl::StatusOr<std::optional<CheckMode>> Decode(v1::CheckMode check) {
  if (check == v1::CHECK_MODE_UNSPECIFIED) return std::nullopt;
  BLASD_ASSIGN_OR_RETURN(const CheckMode mode,
                         DecodeEnum<CheckMode>(check, v1::CheckMode_MAX, "check"));
  return mode;
}

absl::StatusOr<GraphSpec> Decode(const v1::Graph& message) {
  GraphSpec spec;
  BLASD_RETURN_IF_ERROR(DecodeEach(message.nodes(), DecodeNode, "nodes", spec.nodes));
  BLASD_RETURN_IF_ERROR(DecodeEach(message.outputs(), DecodeOutput, "outputs", spec.outputs));
  return spec;
}

absl::StatusOr<Bindings> Decode(const v1::PreparedRun& message) {
  Bindings bindings;
  BLASD_RETURN_IF_ERROR(DecodeEach(message.scalars(), DecodeConstant, "scalars", bindings.scalars));
  bindings.buffers.reserve(message.buffers_size());
  for (const v1::BufferBinding& binding : message.buffers()) {
    bindings.buffers.emplace_back(binding.prepared_buffer_id(), binding.buffer_id());
  }
  return bindings;
}

}  // namespace blasd::wire
