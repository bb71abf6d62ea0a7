// Clips gradients of different lengths and types by their global norm.
#include <iostream>
#include <vector>

#include "blasd/client.h"

namespace {

absl::Status Run() {
  BLASD_ASSIGN_OR_RETURN(const auto client, blasd::Client::Connect());
  BLASD_ASSIGN_OR_RETURN(const auto weights, client.Upload(std::vector<float>{3, -4}));
  BLASD_ASSIGN_OR_RETURN(const auto bias, client.Upload(std::vector<double>{12}));

  blasd::Graph graph;
  BLASD_ASSIGN_OR_RETURN(const auto clipped, blasd::Clip(graph, {weights.All(), bias.All()}, 6.5));
  graph.Output("norm", clipped.global_norm);

  // A training loop prepares the graph once, and runs it at each step.
  BLASD_ASSIGN_OR_RETURN(const auto step, client.Prepare(graph.spec()));
  BLASD_ASSIGN_OR_RETURN(const auto before, step.Run().Reals("norm"));
  BLASD_ASSIGN_OR_RETURN(const auto after, step.Run().Reals("norm"));
  std::cout << "global norm: " << before[0] << ", then " << after[0] << '\n';

  BLASD_ASSIGN_OR_RETURN(const auto result, weights.Download<float>());
  const bool right = before[0] == 13 && after[0] == 6.5 && result == std::vector<float>{1.5, -2};
  return right ? absl::OkStatus() : absl::InternalError("wrong answer");
}

}  // namespace

int main() {
  const absl::Status status = Run();
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
