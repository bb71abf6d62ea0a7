// What each operation must give for one item, computed in the plainest way.
#pragma once

#include <complex>
#include <span>

#include "blasd/graph_spec.h"
#include "blasd/outcome.h"
#include "conformance/host_array.h"

namespace blasd::conformance {

// An answer, and how far from it the contract lets each part of a result lie.
struct Estimate {
  std::complex<long double> exact;
  long double slack = 0;

  Number Rounded(DType type) const;
  // Whether `got`, a result stored as `type`, is good enough. Any NaN matches any other.
  bool Allows(DType type, Number got) const;
};

// The accuracy that nrm2 and asum promise, in ulps of WorkingType(type).
constexpr int AllowedUlps(DType type) { return type == DType::kF32 || type == DType::kC64 ? 1 : 4; }
// The accuracy that dot promises, in units of WorkingType(type)'s epsilon times sum |x||y|.
inline constexpr int kAllowedDotEpsilons = 4;

// A reduction of elements of `type`. Only dot and dotc read `y`. A sum of small integers is the
// same in any order, and so has no slack.
Estimate Reduce(Op op, DType type, std::span<const Number> x, std::span<const Number> y = {});

// An element before it is rounded to its type. Only a product of two complex numbers has slack.
struct Product {
  Number value;
  double slack = 0;
};

Product Scal(DType type, const Scalar& alpha, Number x);
Product Axpy(DType type, const Scalar& alpha, Number x, Number y);

// Arithmetic on one item of each operand. `is_complex` says whether any operand is.
Estimate Calculate(Op op, bool is_complex, std::span<const Number> operands);

// Counts one element into a numerics check. Elements come in order.
void Count(DType type, Number element, ElementIndex index, Finding& finding);

}  // namespace blasd::conformance
