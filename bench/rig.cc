#include "bench/rig.h"

#include <utility>

namespace blasd::bench {

Rig::Rig(Client client, int runs, Stopwatch stopwatch)
    : client_(std::move(client)), runs_(runs), stopwatch_(std::move(stopwatch)) {}

absl::StatusOr<Rig> Rig::Create(Client client, int runs) {
  BLASD_ASSIGN_OR_RETURN(Stopwatch stopwatch, Stopwatch::Create(runs));
  return Rig(std::move(client), runs, std::move(stopwatch));
}

absl::Status Rig::Use(DType type, bool half_zeros) {
  if (operand_ && operand_->host.type() == type && operand_->half_zeros == half_zeros) {
    return absl::OkStatus();
  }
  operand_.reset();
  HostArray host = RandomArray(type, kOperandBytes / SizeOf(type), half_zeros);
  BLASD_ASSIGN_OR_RETURN(Buffer original, client_.Upload(type, host.bytes()));
  BLASD_ASSIGN_OR_RETURN(Buffer working, client_.Zeros(type, host.length()));
  operand_ = {half_zeros, std::move(host), std::move(original), std::move(working)};
  return absl::OkStatus();
}

absl::StatusOr<double> Rig::Time(const Graph& graph) const {
  Graph restore;
  restore.Copy(operand_->original.All(), operand().All());
  return Median(runs_, [&]() -> absl::StatusOr<double> {
    BLASD_RETURN_IF_ERROR(client_.Run(restore.spec()).status);
    BLASD_RETURN_IF_ERROR(stopwatch_.EvictCache());
    const Outcome outcome = client_.Run(graph.spec(), {.check = CheckMode::kReport});
    BLASD_RETURN_IF_ERROR(outcome.status);
    return outcome.stats.device_seconds;
  });
}

absl::StatusOr<HostArray> Rig::Download(const Buffer& buffer) {
  HostArray host(buffer.type(), buffer.length());
  BLASD_RETURN_IF_ERROR(buffer.Read(0, host.bytes()));
  return host;
}

}  // namespace blasd::bench
