#include "engine/graph/value_rules.h"

#include <limits>
#include <optional>
#include <string>

#include "blasd/error.h"
#include "blasd/text.h"

namespace blasd::engine {
namespace {

DType FloatType(bool wide, bool complex) {
  if (complex) return wide ? DType::kC128 : DType::kC64;
  return wide ? DType::kF64 : DType::kF32;
}

std::string OperandField(size_t index) { return absl::StrCat("operands[", index, "]"); }

// Constants have no precision of their own, so that 1 / norm is as wide as the norm.
DType ArithmeticType(Op op, std::span<const Argument> arguments) {
  if (YieldsInteger(op)) return DType::kI64;
  if (op == Op::kWhere) arguments = arguments.subspan(1);
  std::optional<bool> wide;
  bool complex = false;
  for (const Argument& argument : arguments) {
    const DType type = argument.shape.type;
    complex |= IsComplex(type);
    if (argument.is_node) wide = wide.value_or(false) || IsWide(type);
  }
  return FloatType(wide.value_or(true), complex && InfoOf(op).yields == Yields::kLikeInput);
}

}  // namespace

DType Widest(DType a, DType b) {
  return FloatType(IsWide(a) || IsWide(b), IsComplex(a) || IsComplex(b));
}

DType ReductionType(Op op, DType type) {
  if (YieldsInteger(op)) return DType::kI64;
  return FloatType(IsWide(type), IsComplex(type) && InfoOf(op).yields == Yields::kLikeInput);
}

absl::StatusOr<ValueShape> ArithmeticShape(Op op, std::span<const Argument> arguments) {
  int64_t count = 1;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const ValueShape& shape = arguments[i].shape;
    if (InfoOf(op).reals_only && IsComplex(shape.type)) {
      return FailAt(Error::kInvalidValue, OperandField(i), " is complex, but ", Name(op),
                    " takes real numbers");
    }
    if (shape.count == 1) continue;
    if (count != 1 && shape.count != count) {
      return FailAt(Error::kInvalidValue, OperandField(i), " has ", shape.count,
                    " items, but must have 1 or ", count, " like the operand before it");
    }
    count = shape.count;
  }
  return ValueShape{count, ArithmeticType(op, arguments)};
}

absl::Status CheckOutputType(DType value, int64_t largest, DType type) {
  if (IsInteger(value) != IsInteger(type) || IsComplex(value) != IsComplex(type)) {
    const char* real_or_complex = IsComplex(value) ? "complex numbers need c64 or c128"
                                                   : "real numbers need f16, bf16, f32 or f64";
    return Fail(Error::kInvalidValue, "its type is ", Name(type), ", but ",
                IsInteger(value) ? "positions and counts need i64 or i32" : real_or_complex);
  }
  if (type == DType::kI32 && largest > std::numeric_limits<int32_t>::max()) {
    return Fail(Error::kInvalidValue, "its type is i32, but the result may be as large as ",
                largest, " and needs i64");
  }
  return absl::OkStatus();
}

absl::Status CheckMinimum(const Constant& constant) {
  const double* real = std::get_if<double>(&constant.value);
  if (!constant.minimum || (real != nullptr && *real >= *constant.minimum)) return absl::OkStatus();
  return Fail(Error::kInvalidValue, constant.name.empty() ? "it" : Printable(constant.name), " is ",
              real != nullptr ? absl::StrCat(*real) : "complex", "; it must be ", *constant.minimum,
              " or more");
}

}  // namespace blasd::engine
