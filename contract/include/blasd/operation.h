// What a node of a graph can do. docs/numerics.md defines each operation.
#pragma once

#include <array>
#include <cstdint>

namespace blasd {

enum class Op : uint8_t {
  // Writes. They have no value.
  kScal,  // x *= operands[0]
  kAxpy,  // y += operands[0] * x
  kCopy,  // y = x

  // Reductions: one number for each item of x. Values in `operands` may stand in for x and y.
  kNrm2,
  kAsum,
  kIamax,  // 1-based; 0 for an empty item.
  kIamin,
  kAmax,
  kAmin,
  kCountNan,
  kCountInf,
  kCountZero,
  kCountSubnormal,
  kFirstNonfinite,  // 0-based; -1 when every element is finite.
  kDot,
  kDotc,

  // The elements of x, a single vector, as a value: BLAS's alpha in device memory.
  kLoad,

  // Arithmetic on `operands`, item by item. An operand with one item broadcasts.
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kMin,
  kMax,
  kSqrt,
  kAbs,
  kLess,
  kLessEqual,
  kGreater,
  kGreaterEqual,
  kEqual,
  kNotEqual,
  kIsFinite,
  kWhere,  // operands[0] != 0 ? operands[1] : operands[2]
};

inline constexpr int kOpCount = static_cast<int>(Op::kWhere) + 1;

constexpr bool IsWrite(Op op) { return op <= Op::kCopy; }
constexpr bool IsReduction(Op op) { return op >= Op::kNrm2 && op <= Op::kDotc; }
constexpr bool IsArithmetic(Op op) { return op >= Op::kAdd; }

// Whether the operation takes y as well as x.
constexpr bool IsPaired(Op op) {
  return op == Op::kAxpy || op == Op::kCopy || op == Op::kDot || op == Op::kDotc;
}

constexpr const char* Name(Op op) {
  constexpr std::array<const char*, kOpCount> kNames = {"scal",
                                                        "axpy",
                                                        "copy",
                                                        "nrm2",
                                                        "asum",
                                                        "iamax",
                                                        "iamin",
                                                        "amax",
                                                        "amin",
                                                        "count_nan",
                                                        "count_inf",
                                                        "count_zero",
                                                        "count_subnormal",
                                                        "first_nonfinite",
                                                        "dot",
                                                        "dotc",
                                                        "load",
                                                        "add",
                                                        "subtract",
                                                        "multiply",
                                                        "divide",
                                                        "min",
                                                        "max",
                                                        "sqrt",
                                                        "abs",
                                                        "less",
                                                        "less_equal",
                                                        "greater",
                                                        "greater_equal",
                                                        "equal",
                                                        "not_equal",
                                                        "is_finite",
                                                        "where"};
  return kNames[static_cast<int>(op)];
}

}  // namespace blasd
