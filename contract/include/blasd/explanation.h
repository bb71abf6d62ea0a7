// What the planner makes of a graph, without running it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace blasd {

struct PassSummary {
  std::vector<uint32_t> nodes;     // The nodes fused into it.
  std::vector<std::string> steps;  // For people: "check x", "scal #0", "store x".
  std::vector<uint32_t> after;     // Earlier passes that it depends on.
  int64_t items = 0;
  int64_t reads = 0;  // Bytes of buffer operands. Both are zero in a pass over values alone.
  int64_t writes = 0;
  bool on_chip = false;      // Each item stays on chip between a reduction and the write it feeds.
  bool conditional = false;  // It moves no data if its alpha turns out to change nothing.
  int64_t launches = 0;
};

struct Explanation {
  std::vector<PassSummary> passes;  // In the order that they run.
  std::vector<uint32_t> dropped;    // Nodes whose values nothing uses, or an earlier node has.
  int64_t reads = 0;                // The sums over `passes`.
  int64_t writes = 0;
  int64_t scratch = 0;  // Device bytes that a run takes from the pool: BLAS's workspace query.
};

std::string ToText(const Explanation& explanation);
std::string ToGraphviz(const Explanation& explanation);

}  // namespace blasd
