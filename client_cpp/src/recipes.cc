#include "blasd/recipes.h"

#include <cmath>

#include "blasd/error.h"

namespace blasd {

Normalized Normalize(Graph& graph, const Batch& x) {
  const Value norms = graph.Nrm2(x);
  const Value reciprocals = 1.0 / norms;
  // The product is about 1 when both are finite, and Inf or NaN when either is not.
  const Value scalable = graph.IsFinite(norms * reciprocals);
  graph.Scal(x, graph.Where(scalable, reciprocals, 1.0));
  return {.norms = norms, .left_alone = graph.Apply(Op::kCountZero, {scalable})};
}

absl::StatusOr<Clipped> Clip(Graph& graph, const Batch& x, double max_norm) {
  if (std::isnan(max_norm) || max_norm < 0) {
    return Fail(Error::kInvalidValue, "max_norm is ", max_norm, "; it must be 0 or more");
  }
  const Value norms = graph.Nrm2(x);
  const Value global_norm = graph.Nrm2(norms);
  const Value ratio = Constant{.value = max_norm, .name = "max_norm", .minimum = 0} / global_norm;
  // A NaN ratio, as from 0/0, fails the comparison. An infinite norm would give a ratio of 0.
  const Value finite = graph.IsFinite(global_norm);
  const Value shrinks = ratio < 1.0;
  const Value factor = graph.Where(finite * shrinks, ratio, 1.0);
  graph.Scal(x, factor);
  return Clipped{.norms = norms, .global_norm = global_norm, .factor = factor};
}

}  // namespace blasd
