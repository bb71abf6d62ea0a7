// A daemon in this process and one large operand. Jobs are timed on it as a client runs them.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "bench/bare_device.h"
#include "bench/host_data.h"
#include "bench/settings.h"
#include "blasd/client.h"
#include "server/daemon.h"

namespace blasd::bench {

inline const JobOptions kReportMode = {.check = CheckMode::kReport};
inline constexpr float kAlpha = 1.7F;

class Harness {
 public:
  static absl::StatusOr<Harness> Create(const Settings& settings);

  // Makes random data of this kind the operand, unless it is already.
  absl::Status Use(DType type, bool half_zeros = false);
  const HostArray& original() const { return operand_->host; }
  const Buffer& operand() const { return operand_->working; }
  // As many rows of `n` as fit in the settings' size, and at least one. With 0, one long vector.
  Piece Rows(int64_t n) const;

  const Settings& settings() const { return settings_; }
  const Client& client() const { return client_; }
  const BareDevice& bare_device() const { return *bare_device_; }

  // The median device seconds of a job in `report` mode. Before each run, the operand is restored
  // and the cache evicted. The last run's outcome is left in `last`, if that is given.
  absl::StatusOr<double> Time(const Graph& graph, Outcome* last = nullptr) const;
  // The same for a job on other buffers, which `restore` restores.
  absl::StatusOr<double> TimeAfter(const Graph& graph, absl::FunctionRef<absl::Status()> restore,
                                   Outcome* last = nullptr) const;

  // Has Time call `other` after each run, so that a change in the machine's load falls on both.
  void TakeTurnsWith(std::function<void()> other) { other_ = std::move(other); }

 private:
  struct Operand {
    bool half_zeros;
    HostArray host;
    Buffer original;
    Buffer working;
  };

  Harness(Settings settings, std::unique_ptr<server::Daemon> daemon, Client client,
          std::unique_ptr<BareDevice> bare_device);

  Settings settings_;
  std::unique_ptr<server::Daemon> daemon_;
  Client client_;
  std::unique_ptr<BareDevice> bare_device_;
  std::optional<Operand> operand_;
  std::function<void()> other_;
};

}  // namespace blasd::bench
