// Builds and runs one job of a phase.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "blasd/client.h"
#include "cli/stream/phases.h"
#include "cli/stream/report.h"
#include "cli/stream/tile.h"

namespace blasd::stream {

// Its methods take nodes by their numbers in the whole graph.
class TileJob {
 public:
  // The job's values have the numbers of `items` items of the phase, from `first_item` on.
  TileJob(const Client& client, const PhasedGraph& split, int64_t first_item, int64_t items)
      : client_(client), split_(split), start_{.item = first_item}, items_(items) {}

  // Sends a tile of each of the phase's batches, and adds the phase's nodes over those.
  absl::Status AddTile(const Phase& phase, size_t piece, const Tile& tile);
  // Adds the node, after whatever it needs that the job does not have yet.
  absl::Status AddNode(uint32_t node);
  // Adds a merge of `partials`, in place of the node that they are of.
  void AddMerge(uint32_t node, const Piece& partials);

  // The node must have been added.
  void StorePartial(uint32_t node, Destination destination, int64_t first_position);
  absl::Status AddDownload(const Download& download);

  // Runs the job, fills its downloads, and saves the tiles that it wrote: in each array's target,
  // if it has one.
  absl::Status Run(Report& report) &&;

 private:
  absl::StatusOr<NodeRef> ValueOf(uint32_t node);
  void Append(uint32_t node, NodeSpec spec);
  absl::Status Save(const Output& output, const Array& array) const;

  const Client& client_;
  const PhasedGraph& split_;
  ElementIndex start_;
  int64_t items_;

  std::map<int, LoadedTile> tiles_;  // By batch.
  std::map<int, formats::Store*> written_;
  std::vector<Buffer> kept_values_;
  std::map<std::string, const Download*> downloads_;  // By the name of the job's output.
  GraphSpec spec_;
  std::vector<uint32_t> origins_;      // The graph's node, for each of the job's.
  std::map<uint32_t, NodeRef> nodes_;  // And the other way.
};

}  // namespace blasd::stream
