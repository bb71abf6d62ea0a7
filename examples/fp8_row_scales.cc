// Scales each row to fill FP8's range, and keeps on the device the scales that undo it.
#include <iostream>
#include <vector>

#include "blasd/client.h"

namespace {

constexpr double kLargestE4m3 = 448;

absl::Status Run() {
  BLASD_ASSIGN_OR_RETURN(const auto client, blasd::Client::Connect());
  BLASD_ASSIGN_OR_RETURN(const auto weights,
                         client.Upload(std::vector<float>{1, -7, 0, 0, 896, 10}));
  BLASD_ASSIGN_OR_RETURN(const auto scales, client.Zeros(blasd::DType::kF32, 3));

  blasd::Graph graph;
  const blasd::Value amax = graph.Amax(weights.Rows(2));
  const blasd::Value scale = graph.Where(amax > 0.0, amax / kLargestE4m3, 1.0);
  graph.Scal(weights.Rows(2), 1.0 / scale);
  graph.Store("scales", scale, {scales.id()});
  BLASD_RETURN_IF_ERROR(client.Run(graph.spec()).status);

  BLASD_ASSIGN_OR_RETURN(const auto kept, scales.Download<float>());
  std::cout << "scales: " << kept[0] << ' ' << kept[1] << ' ' << kept[2] << '\n';

  BLASD_ASSIGN_OR_RETURN(const auto scaled, weights.Download<float>());
  const bool right = kept == std::vector<float>{1.0 / 64, 1, 2} &&
                     scaled == std::vector<float>{64, -448, 0, 0, 448, 5};
  return right ? absl::OkStatus() : absl::InternalError("wrong answer");
}

}  // namespace

int main() {
  const absl::Status status = Run();
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
