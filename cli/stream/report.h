// The numerics report of a streamed graph, as one job over all the data would have given it.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "blasd/outcome.h"
#include "cli/stream/program.h"

namespace blasd::stream {

class Report {
 public:
  explicit Report(const Program& program) : program_(program) {}

  // Adds a finding of a tile's job, whose node has been renumbered as the program's. `corner` is
  // where the tile starts in its batch.
  void Add(Finding finding, ElementIndex corner);
  void EndSweep(const Sweep& sweep);

  // In program order.
  std::vector<Finding> Findings() const;

 private:
  const Program& program_;
  std::set<int> checked_;  // Batches that an earlier sweep has read or written.
  std::map<std::tuple<uint32_t, Side, std::string>, Finding> findings_;
};

}  // namespace blasd::stream
