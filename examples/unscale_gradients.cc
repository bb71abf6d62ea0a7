// Divides f16 gradients by the loss scale, unless one of them overflowed.
#include <iostream>
#include <vector>

#include "blasd/client.h"

namespace {

constexpr blasd::F16 kOne = {0x3c00};
constexpr blasd::F16 k1024 = {0x6400};
constexpr blasd::F16 kInf = {0x7c00};

// Returns whether the optimiser must skip this step.
absl::StatusOr<bool> Unscale(const blasd::Client& client, const blasd::Batch& gradients,
                             double loss_scale) {
  blasd::Graph graph;
  // The largest magnitude of all is NaN or Inf if any element is.
  const blasd::Value finite = graph.IsFinite(graph.Merge(graph.Amax(gradients)));
  graph.Scal(gradients, graph.Where(finite, 1 / loss_scale, 1.0));
  graph.Output("overflow", graph.Equal(finite, 0.0));
  BLASD_ASSIGN_OR_RETURN(const auto overflow, client.Run(graph.spec()).Integers("overflow"));
  std::cout << (overflow[0] != 0 ? "overflow: skip the step\n" : "unscaled\n");
  return overflow[0] != 0;
}

absl::Status Run() {
  BLASD_ASSIGN_OR_RETURN(const auto client, blasd::Client::Connect());
  BLASD_ASSIGN_OR_RETURN(const auto good, client.Upload(std::vector{k1024, k1024, k1024}));
  BLASD_ASSIGN_OR_RETURN(const auto bad, client.Upload(std::vector{k1024, kInf}));

  BLASD_ASSIGN_OR_RETURN(const bool skip_first, Unscale(client, {good.All(), bad.All()}, 1024));
  BLASD_ASSIGN_OR_RETURN(const bool skip_second, Unscale(client, {good.All()}, 1024));

  BLASD_ASSIGN_OR_RETURN(const auto result, good.Download<blasd::F16>());
  bool right = skip_first && !skip_second;
  for (const blasd::F16 gradient : result) right &= gradient.bits == kOne.bits;
  return right ? absl::OkStatus() : absl::InternalError("wrong answer");
}

}  // namespace

int main() {
  const absl::Status status = Run();
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
