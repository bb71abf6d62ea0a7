// One step of modified Gram-Schmidt: makes a row a unit vector, and removes it from those below.
#include <cmath>
#include <iostream>
#include <vector>

#include "blasd/client.h"

namespace {

absl::Status Run() {
  BLASD_ASSIGN_OR_RETURN(const auto client, blasd::Client::Connect());
  BLASD_ASSIGN_OR_RETURN(const auto matrix,
                         client.Upload(std::vector<double>{3, 4, 0, 5, 0, 1, 0, 5, 2}));

  const blasd::Piece pivot = {.buffer = matrix.id(), .n = 3};
  const blasd::Piece below = {.buffer = matrix.id(), .offset = 3, .n = 3, .count = 2};
  const blasd::Piece pivot_for_each = {.buffer = matrix.id(), .n = 3, .stride = 0, .count = 2};
  blasd::Graph graph;
  blasd::Normalize(graph, {pivot});
  const blasd::Value projections = graph.Dotc(pivot_for_each, below);
  graph.Axpy(-projections, pivot_for_each, below);
  graph.Output("projections", projections);
  BLASD_ASSIGN_OR_RETURN(const auto removed, client.Run(graph.spec()).Reals("projections"));
  std::cout << "projections: " << removed[0] << ' ' << removed[1] << '\n';

  BLASD_ASSIGN_OR_RETURN(const auto result, matrix.Download<double>());
  const std::vector<double> expected = {0.6, 0.8, 0, 3.2, -2.4, 1, -2.4, 1.8, 2};
  bool right = true;
  for (size_t i = 0; i < result.size(); ++i) right &= std::abs(result[i] - expected[i]) < 1e-14;
  return right ? absl::OkStatus() : absl::InternalError("wrong answer");
}

}  // namespace

int main() {
  const absl::Status status = Run();
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
