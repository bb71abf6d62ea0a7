// The job that does a sweep's work on one tile.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "blasd/client.h"
#include "cli/stream/program.h"
#include "cli/stream/report.h"
#include "cli/stream/tile.h"

namespace blasd::stream {

struct TilePlace {
  size_t grid = 0;           // In each of the sweep's batches.
  int64_t items_before = 0;  // Of the grids before that one.
  Tile tile;
};

class TileJob {
 public:
  // The results of a node that the program keeps, one for each item of the tile.
  struct Results {
    std::vector<double> numbers;     // A complex one is two.
    std::vector<double> magnitudes;  // Of its Partials::Companion, if the sweep cuts items.
  };

  TileJob(const Client& client, const Program& program, const Sweep& sweep, const TilePlace& place)
      : client_(client), program_(program), sweep_(sweep), place_(place) {}

  // Loads the tile, runs the nodes, and saves what they wrote: in each array's target, if it has
  // one. With a `report`, the job is checked. Gives the results by node.
  absl::StatusOr<std::map<uint32_t, Results>> Run(Report* report) &&;

 private:
  absl::Status AddNode(uint32_t index);
  absl::StatusOr<Operand> OperandFor(const engine::Argument& argument);
  NodeRef Append(NodeSpec node, uint32_t origin);
  void AddOutput(NodeRef node, DType type);
  const engine::ValidPiece& GridOf(int batch) const;

  const Client& client_;
  const Program& program_;
  const Sweep& sweep_;
  TilePlace place_;

  std::map<int, LoadedTile> tiles_;  // By batch.
  std::vector<Buffer> loaded_values_;
  GraphSpec spec_;
  std::vector<uint32_t> origins_;      // The program's node, for each of the job's.
  std::map<uint32_t, NodeRef> nodes_;  // And the other way.
};

}  // namespace blasd::stream
