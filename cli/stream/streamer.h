// Runs a graph over data of any size, by sending it through the engine in tiles. Data that fits in
// one tile is simply one job.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "blasd/client.h"
#include "cli/stream/operands.h"
#include "cli/stream/phases.h"
#include "cli/stream/report.h"

namespace blasd::stream {

// Is told what fraction of the work is done. An error ends the work and is returned from it.
using OnProgress = std::function<absl::Status(double)>;

struct Result {
  std::vector<Array> outputs;  // As the graph lists them. Empty if the check failed.
  std::vector<Finding> report;
  std::vector<uint32_t> quick_returns;
  std::optional<Finding> failed_check;  // In `fail` mode, the first that found NaN or Inf.
};

// Holds a few tiles on the host and in the engine, whatever the size of the data. Not thread-safe.
class Streamer {
 public:
  // Sizes the tiles by the memory that the engine has left for this client.
  static absl::StatusOr<Streamer> Open(const Client& client);

  int64_t tile_bytes() const { return tile_bytes_; }
  CheckMode default_check() const { return default_check_; }

  // The graph means what it would as one job. Its outputs cannot have destinations, and a merge of
  // stored partials must take a whole array, with one partial for each item. Arrays that it writes
  // end up in their targets; after an error or a failed check, those hold anything.
  absl::StatusOr<Result> Run(const GraphSpec& graph, const Operands& operands,
                             std::optional<CheckMode> check, const OnProgress& on_progress) const;

  // Moves a small array into the engine, so that many jobs can read it there.
  absl::Status MakeResident(Array& array) const;

  absl::Status Copy(const formats::StorePtr& from, const formats::StorePtr& to,
                    const OnProgress& on_progress) const;

  // Copies an array that has not yet gone to its target.
  absl::Status MoveToTarget(Array& array, const OnProgress& on_progress) const;

 private:
  Streamer(Client client, int64_t tile_bytes, CheckMode default_check);

  absl::Status ChooseTargets(const engine::ValidJob& job, const Operands& operands,
                             const OnProgress& on_progress) const;
  absl::StatusOr<std::vector<Array*>> PrepareWrites(const PhasedGraph& split, const Phase& phase,
                                                    const OnProgress& on_progress) const;

  Client client_;
  int64_t tile_bytes_;
  CheckMode default_check_;
};

}  // namespace blasd::stream
