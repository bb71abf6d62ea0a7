#include "cli/bench/call.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "blasd/error.h"
#include "blasd/limits.h"

namespace blasd::cli {
namespace {

absl::StatusOr<Op> ParseFunction(absl::string_view name) {
  std::vector<std::string> known;
  for (const OpInfo& row : kOps) {
    if (!IsWrite(row.op) && !IsReduction(row.op)) continue;
    if (name == known.emplace_back(row.name)) return row.op;
  }
  return Fail(Error::kNotImplemented, "-f: bench cannot run '", name, "'; it runs ",
              absl::StrJoin(known, ", "), ", each also _batched and _strided_batched");
}

absl::StatusOr<DType> ParsePrecision(const std::string& name) {
  struct Precision {
    const char* name;
    const char* letter;
    DType type;
  };
  constexpr std::array<Precision, 6> kPrecisions = {{{"f16_r", "h", DType::kF16},
                                                     {"bf16_r", "b", DType::kBf16},
                                                     {"f32_r", "s", DType::kF32},
                                                     {"f64_r", "d", DType::kF64},
                                                     {"f32_c", "c", DType::kC64},
                                                     {"f64_c", "z", DType::kC128}}};
  static_assert(kPrecisions.size() == kElementTypes.size(), "Each element type needs a name.");
  for (const Precision& precision : kPrecisions) {
    if (name == precision.name || name == precision.letter) return precision.type;
  }
  return Fail(Error::kNotImplemented, "blasd has no precision '", name,
              "'; it has f16_r, bf16_r, f32_r, f64_r, f32_c and f64_c");
}

absl::StatusOr<BenchOperand> Place(int64_t n, int64_t inc, std::optional<int64_t> stride,
                                   int64_t count) {
  BenchOperand operand{.piece = {.n = n, .inc = inc, .stride = stride, .count = count}};
  if (n <= 0 || count <= 0) return operand;
  // In floating point, which cannot wrap, and is exact up to the limit.
  const double step = std::abs(static_cast<double>(inc));
  const double item_step = stride ? static_cast<double>(*stride) : static_cast<double>(n) * step;
  const double span = static_cast<double>(count - 1) * std::abs(item_step);
  const double length = span + static_cast<double>(n - 1) * step + 1;
  if (length > kMaxElements) {
    return Fail(Error::kInvalidSize, "the call spans ", length, " elements; the limit is ",
                kMaxElements);
  }
  if (count > 1) operand.stride = static_cast<int64_t>(item_step);
  if (item_step < 0) operand.piece.offset = static_cast<int64_t>(span);
  operand.length = static_cast<int64_t>(length);
  return operand;
}

Batch ToBatch(const BenchOperand& operand, BufferId buffer, bool pointer_array) {
  Piece piece = operand.piece;
  piece.buffer = buffer;
  if (!pointer_array) return {piece};
  Batch batch;
  for (int64_t item = 0; item < piece.count; ++item) {
    batch.push_back(
        {.buffer = buffer, .offset = item * operand.stride, .n = piece.n, .inc = piece.inc});
  }
  return batch;
}

}  // namespace

int64_t BenchOperand::IndexOf(int64_t item, int64_t position) const {
  const int64_t steps = piece.inc < 0 ? position - (piece.n - 1) : position;
  return piece.offset + item * stride + steps * piece.inc;
}

absl::StatusOr<BenchCall> BenchCall::Of(const BenchLine& line) {
  absl::string_view name = line.function;
  const bool ex = absl::ConsumeSuffix(&name, "_ex");
  const bool batched = absl::ConsumeSuffix(&name, "_batched");
  const bool strided = batched && absl::ConsumeSuffix(&name, "_strided");
  BenchCall call{.alpha = {line.alpha, line.alphai}};
  BLASD_ASSIGN_OR_RETURN(call.op, ParseFunction(name));

  const std::string& a_name = line.a_type.empty() ? line.precision : line.a_type;
  BLASD_ASSIGN_OR_RETURN(const DType a, ParsePrecision(a_name));
  BLASD_ASSIGN_OR_RETURN(const DType b, ParsePrecision(line.b_type.empty() ? a_name : line.b_type));
  // rocBLAS logs x's type first for scal, and alpha's first for scal_ex and axpy_ex.
  const bool alpha_first = ex && call.HasAlpha();
  call.type = alpha_first ? b : a;
  call.complex_alpha = IsComplex(alpha_first ? a : b) || line.alphai != 0;

  const int64_t count = batched ? line.batch_count : 1;
  // A list too long for one graph is still the same vectors as a strided batch.
  call.pointer_array = batched && !strided && count > 0 && count <= kMaxPieces / 2;
  BLASD_ASSIGN_OR_RETURN(call.x,
                         Place(line.n, line.incx, strided ? line.stride_x : std::nullopt, count));
  if (IsPaired(call.op)) {
    BLASD_ASSIGN_OR_RETURN(call.y,
                           Place(line.n, line.incy, strided ? line.stride_y : std::nullopt, count));
  }
  return call;
}

std::vector<Scalar> BenchCall::Factors() const {
  if (op == Op::kRot) return {0.6, 0.8};
  if (op == Op::kRotm) return {0.6, 0.8, -0.8, 0.6};
  return HasAlpha() ? std::vector{Alpha()} : std::vector<Scalar>();
}

GraphSpec BenchCall::ToGraph(BufferId x_buffer, BufferId y_buffer) const {
  NodeSpec node{.op = op, .x = ToBatch(x, x_buffer, pointer_array)};
  if (IsPaired(op)) node.y = ToBatch(y, y_buffer, pointer_array);
  for (const Scalar& factor : Factors()) node.operands.emplace_back(Constant{.value = factor});
  GraphSpec graph{.nodes = {node}};
  if (!IsWrite(op)) graph.outputs = {{.name = "result"}};
  return graph;
}

int64_t BenchCall::ActiveLength() const {
  const bool quick_return = x.piece.count <= 0 || (x.piece.inc <= 0 && !IsPaired(op));
  return quick_return ? 0 : std::max<int64_t>(x.piece.n, 0);
}

double BenchCall::BytesMoved() const {
  const int trips = 1 + (IsPaired(op) ? 1 : 0) + (HasAlpha() ? 1 : 0) + (WritesBoth(op) ? 2 : 0);
  return static_cast<double>(ActiveLength()) *
         static_cast<double>(std::max<int64_t>(x.piece.count, 0)) * SizeOf(type) * trips;
}

}  // namespace blasd::cli
