// Scales each row of an embedding table to length 1, in one read and one write.
#include <cmath>
#include <iostream>
#include <vector>

#include "blasd/client.h"

namespace {

absl::Status Run() {
  // Row 1 is padding. The squares of row 2 overflow f32, which does not trouble its norm.
  const std::vector<float> embeddings = {3, 4, 0, 0, 0, 0, 0, 6e30F, 8e30F};
  BLASD_ASSIGN_OR_RETURN(const auto client, blasd::Client::Connect());
  BLASD_ASSIGN_OR_RETURN(const auto table, client.Upload(embeddings));

  blasd::Graph graph;
  graph.Output("left_alone", blasd::Normalize(graph, {table.Rows(3)}).left_alone);
  BLASD_ASSIGN_OR_RETURN(const auto left_alone, client.Run(graph.spec()).Integers("left_alone"));
  std::cout << "rows with no direction: " << left_alone[0] << '\n';

  BLASD_ASSIGN_OR_RETURN(const auto unit, table.Download<float>());
  const std::vector<float> expected = {0.6F, 0.8F, 0, 0, 0, 0, 0, 0.6F, 0.8F};
  bool right = left_alone[0] == 1;
  for (size_t i = 0; i < unit.size(); ++i) right &= std::abs(unit[i] - expected[i]) < 2e-7;
  return right ? absl::OkStatus() : absl::InternalError("wrong answer");
}

}  // namespace

int main() {
  const absl::Status status = Run();
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
