#include "bench/harness.h"

#include <algorithm>
#include <utility>

#include "bench/timing.h"

namespace blasd::bench {

Harness::Harness(Settings settings, std::unique_ptr<server::Daemon> daemon, Client client,
                 std::unique_ptr<BareDevice> bare_device)
    : settings_(std::move(settings)),
      daemon_(std::move(daemon)),
      client_(std::move(client)),
      bare_device_(std::move(bare_device)) {}

absl::StatusOr<Harness> Harness::Create(const Settings& settings) {
  const auto choice = settings.gpu ? engine::BackendChoice::kGpu : engine::BackendChoice::kCpu;
  BLASD_ASSIGN_OR_RETURN(auto daemon, server::Daemon::Start({.backend = {.choice = choice}}));
  BLASD_ASSIGN_OR_RETURN(Client client, Client::Connect(daemon->InProcessChannel()));
  BLASD_ASSIGN_OR_RETURN(auto bare_device,
                         settings.gpu ? OpenBareGpu(settings.runs) : OpenBareCpu(settings.runs));
  return Harness(settings, std::move(daemon), std::move(client), std::move(bare_device));
}

absl::Status Harness::Use(DType type, bool half_zeros) {
  if (operand_ && operand_->host.type() == type && operand_->half_zeros == half_zeros) {
    return absl::OkStatus();
  }
  operand_.reset();
  // The sweep's longest row has one element more.
  HostArray host = RandomArray(type, settings_.operand_bytes() / SizeOf(type) + 1, half_zeros);
  BLASD_ASSIGN_OR_RETURN(Buffer original, client_.Upload(type, host.bytes()));
  BLASD_ASSIGN_OR_RETURN(Buffer working, client_.Zeros(type, host.length()));
  BLASD_RETURN_IF_ERROR(bare_device_->Load(host.bytes()));
  operand_ = {half_zeros, std::move(host), std::move(original), std::move(working)};
  return absl::OkStatus();
}

Piece Harness::Rows(int64_t n) const {
  const int64_t elements = operand().length() - 1;
  if (n == 0) n = elements;
  return {
      .buffer = operand().id(), .n = n, .stride = n, .count = std::max<int64_t>(elements / n, 1)};
}

absl::StatusOr<double> Harness::Time(const Graph& graph, Outcome* last) const {
  Graph restore;
  restore.Copy(operand_->original.All(), operand().All());
  return TimeAfter(
      graph, [&] { return client_.Run(restore.spec()).status; }, last);
}

absl::StatusOr<double> Harness::TimeAfter(const Graph& graph,
                                          absl::FunctionRef<absl::Status()> restore,
                                          Outcome* last) const {
  return Median(settings_.runs, [&]() -> absl::StatusOr<double> {
    BLASD_RETURN_IF_ERROR(restore());
    BLASD_RETURN_IF_ERROR(bare_device_->EvictCache());
    const Outcome outcome = client_.Run(graph.spec(), kReportMode);
    BLASD_RETURN_IF_ERROR(outcome.status);
    if (other_) other_();
    if (last != nullptr) *last = outcome;
    return outcome.stats.device_seconds;
  });
}

}  // namespace blasd::bench
