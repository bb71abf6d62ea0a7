// A daemon in this process, with an operand, on which jobs are timed as a client runs them.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "bench/reference.h"
#include "bench/settings.h"
#include "bench/yardstick.h"
#include "blasd/client.h"
#include "server/daemon.h"

namespace blasd::bench {

inline const JobOptions kReportMode = {.check = CheckMode::kReport};
inline constexpr float kAlpha = 1.7F;

class Rig {
 public:
  static absl::StatusOr<Rig> Create(const Settings& settings);

  // Makes random data of this kind the operand, unless it is already.
  absl::Status Use(DType type, bool half_zeros = false);
  const HostArray& original() const { return operand_->host; }
  const Buffer& operand() const { return operand_->working; }
  // As many rows of `n` as fit in the settings' size, and at least one. With 0, one that fills it.
  Piece Rows(int64_t n) const;

  const Settings& settings() const { return settings_; }
  const Client& client() const { return client_; }
  const Yardstick& yardstick() const { return *yardstick_; }

  // The median device seconds of a job in `report` mode. Before each run, the operand is restored
  // and the cache evicted. The last run's outcome is left in `last`, if that is given.
  absl::StatusOr<double> Time(const Graph& graph, Outcome* last = nullptr) const;

  // Has Time call `other` after each run, so that a change in the machine's load falls on both.
  void TakeTurnsWith(std::function<void()> other) { other_ = std::move(other); }

 private:
  struct Operand {
    bool half_zeros;
    HostArray host;
    Buffer original;
    Buffer working;
  };

  Rig(Settings settings, std::unique_ptr<server::Daemon> daemon, Client client,
      std::unique_ptr<Yardstick> yardstick);

  Settings settings_;
  std::unique_ptr<server::Daemon> daemon_;
  Client client_;
  std::unique_ptr<Yardstick> yardstick_;
  std::optional<Operand> operand_;
  std::function<void()> other_;
};

}  // namespace blasd::bench
