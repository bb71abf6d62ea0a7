// Finds the row of a table that has the greatest cosine with a query.
#include <cmath>
#include <iostream>
#include <vector>

#include "blasd/client.h"

namespace {

absl::Status Run() {
  // Row 0 points the opposite way, and row 1 has the greatest dot product. Row 3 is nearest.
  BLASD_ASSIGN_OR_RETURN(const auto client, blasd::Client::Connect());
  BLASD_ASSIGN_OR_RETURN(const auto table,
                         client.Upload(std::vector<float>{-3, -4, 100, 0, 0, 0, 4, 3}));
  BLASD_ASSIGN_OR_RETURN(const auto query, client.Upload(std::vector<float>{3, 4}));

  const blasd::Piece rows = table.Rows(2);
  // A stride of 0 pairs the one query with every row.
  const blasd::Piece repeated = {.buffer = query.id(), .n = 2, .stride = 0, .count = rows.count};
  blasd::Graph graph;
  const blasd::Value lengths = graph.Nrm2(rows) * graph.Nrm2(query.All());
  const blasd::Value cosines =
      graph.Where(lengths > 0.0, graph.Dot(rows, repeated) / lengths, -1.0);
  graph.Output("row", graph.Argmax(cosines, blasd::By::kValue));
  graph.Output("cosine", graph.Max(cosines));

  const blasd::Outcome outcome = client.Run(graph.spec());
  BLASD_ASSIGN_OR_RETURN(const auto row, outcome.Integers("row"));
  BLASD_ASSIGN_OR_RETURN(const auto cosine, outcome.Reals("cosine"));
  std::cout << "row " << row[0] << ", cosine " << cosine[0] << '\n';

  const bool right = row[0] == 3 && std::abs(cosine[0] - 0.96) < 1e-6;
  return right ? absl::OkStatus() : absl::InternalError("wrong answer");
}

}  // namespace

int main() {
  const absl::Status status = Run();
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
