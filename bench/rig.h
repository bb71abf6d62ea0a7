// Runs the benchmark's jobs as a client does.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "bench/reference.h"
#include "bench/stopwatch.h"
#include "blasd/client.h"

namespace blasd::bench {

inline constexpr int64_t kOperandBytes = int64_t{1} << 30;

class Rig {
 public:
  static absl::StatusOr<Rig> Create(Client client, int runs);

  // Makes random data of this kind the operand, unless it is already.
  absl::Status Use(DType type, bool half_zeros);
  const HostArray& original() const { return operand_->host; }
  const Buffer& operand() const { return operand_->working; }

  const Client& client() const { return client_; }
  Stopwatch& stopwatch() { return stopwatch_; }

  // The median device seconds of a job in `report` mode. Before each run, the operand is restored
  // and the L2 cache evicted.
  absl::StatusOr<double> Time(const Graph& graph) const;

  static absl::StatusOr<HostArray> Download(const Buffer& buffer);

 private:
  struct Operand {
    bool half_zeros;
    HostArray host;
    Buffer original;
    Buffer working;
  };

  Rig(Client client, int runs, Stopwatch stopwatch);

  Client client_;
  int runs_;
  Stopwatch stopwatch_;
  std::optional<Operand> operand_;
};

}  // namespace blasd::bench
