#include "bench/rig.h"

#include <algorithm>
#include <utility>

#include "bench/timing.h"

namespace blasd::bench {

Rig::Rig(Settings settings, std::unique_ptr<server::Daemon> daemon, Client client,
         std::unique_ptr<Yardstick> yardstick)
    : settings_(std::move(settings)),
      daemon_(std::move(daemon)),
      client_(std::move(client)),
      yardstick_(std::move(yardstick)) {}

absl::StatusOr<Rig> Rig::Create(const Settings& settings) {
  const auto choice = settings.gpu ? engine::BackendChoice::kGpu : engine::BackendChoice::kCpu;
  BLASD_ASSIGN_OR_RETURN(auto daemon, server::Daemon::Start({.backend = {.choice = choice}}));
  BLASD_ASSIGN_OR_RETURN(Client client, Client::Connect(daemon->InProcessChannel()));
  BLASD_ASSIGN_OR_RETURN(auto yardstick, settings.gpu ? OpenGpuYardstick(settings.runs)
                                                      : OpenCpuYardstick(settings.runs));
  return Rig(settings, std::move(daemon), std::move(client), std::move(yardstick));
}

absl::Status Rig::Use(DType type, bool half_zeros) {
  if (operand_ && operand_->host.type() == type && operand_->half_zeros == half_zeros) {
    return absl::OkStatus();
  }
  operand_.reset();
  // The sweep's longest row has one element more.
  HostArray host = RandomArray(type, settings_.operand_bytes() / SizeOf(type) + 1, half_zeros);
  BLASD_ASSIGN_OR_RETURN(Buffer original, client_.Upload(type, host.bytes()));
  BLASD_ASSIGN_OR_RETURN(Buffer working, client_.Zeros(type, host.length()));
  BLASD_RETURN_IF_ERROR(yardstick_->Load(host.bytes()));
  operand_ = {half_zeros, std::move(host), std::move(original), std::move(working)};
  return absl::OkStatus();
}

Piece Rig::Rows(int64_t n) const {
  const int64_t elements = operand().length() - 1;
  if (n == 0) n = elements;
  return {
      .buffer = operand().id(), .n = n, .stride = n, .count = std::max<int64_t>(elements / n, 1)};
}

absl::StatusOr<double> Rig::Time(const Graph& graph, Outcome* last) const {
  Graph restore;
  restore.Copy(operand_->original.All(), operand().All());
  return Median(settings_.runs, [&]() -> absl::StatusOr<double> {
    BLASD_RETURN_IF_ERROR(client_.Run(restore.spec()).status);
    BLASD_RETURN_IF_ERROR(yardstick_->EvictCache());
    const Outcome outcome = client_.Run(graph.spec(), kReportMode);
    BLASD_RETURN_IF_ERROR(outcome.status);
    if (other_) other_();
    if (last != nullptr) *last = outcome;
    return outcome.stats.device_seconds;
  });
}

}  // namespace blasd::bench
