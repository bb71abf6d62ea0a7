#include "blasd/recipes.h"

#include <cmath>

#include "blasd/error.h"

namespace blasd {

Normalized Normalize(Graph& graph, const Batch& x) {
  const Value norms = graph.Nrm2(x);
  graph.Scal(x, graph.DivideOr(1.0, norms, 1.0));
  // No norm is so large that its reciprocal rounds to zero.
  const Value zero_if_left = graph.DivideOr(1.0, norms, 0.0);
  return {.norms = norms, .left_alone = graph.Apply(Op::kCountZero, {zero_if_left})};
}

absl::StatusOr<Clipped> Clip(Graph& graph, const Batch& x, double max_norm) {
  if (std::isnan(max_norm) || max_norm < 0) {
    return Fail(Error::kInvalidValue, "max_norm is ", max_norm, "; it must be 0 or more");
  }
  const Value norms = graph.Nrm2(x);
  const Value global_norm = graph.Merge(norms);
  const Constant limit{.value = max_norm, .name = "max_norm", .minimum = 0};
  const Value finite = graph.IsFinite(global_norm);
  const Value too_long = global_norm > limit;
  // A numerator that is not finite makes the factor 1.
  const Value new_norm = graph.Where(finite * too_long, limit, HUGE_VAL);
  const Value factor = graph.DivideOr(new_norm, global_norm, 1.0);
  graph.Scal(x, factor);
  return Clipped{.norms = norms, .global_norm = global_norm, .factor = factor};
}

}  // namespace blasd
