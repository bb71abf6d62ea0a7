// Runs a graph on the host, one node after another, to say what a daemon must make of it.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "blasd/graph_spec.h"
#include "blasd/outcome.h"
#include "conformance/host_array.h"
#include "conformance/reference.h"

namespace blasd::conformance {

// The tolerance of an element that no arithmetic has touched. It keeps even a NaN's payload.
inline constexpr double kSameBits = -1;

using Arrays = std::map<BufferId, HostArray>;

// What a buffer must hold.
struct ExpectedArray {
  HostArray elements;
  std::vector<double> tolerance;  // Of each element. Empty if all are kSameBits.
};

struct ExpectedValue {
  DType type = DType::kF64;  // As an output by default.
  std::vector<Estimate> items;
};

struct Expectation {
  std::map<BufferId, ExpectedArray> buffers;  // After the last node, before outputs are stored.
  std::vector<ExpectedValue> values;          // Of each node.
  std::vector<Finding> report;  // Of operands alone, in the order that they are checked.
  std::vector<uint32_t> quick_returns;
  std::set<BufferId> written;
  bool stopped = false;  // In fail mode, by an operand that is not finite.
};

// `graph` must be valid, and must neither give out partials nor read stored ones, whose bytes are
// the engine's own.
//
// A sum has several right answers, and what follows it depends on which one the daemon gave. So
// where `outcome`, the daemon's, holds a node's value as f64 or c128, and that value is good
// enough, later nodes start from it. Otherwise they start from the exact answer. The same goes for
// an element in `after`, the daemon's buffers, that was scaled by a factor beyond f64's range.
Expectation Interpret(const GraphSpec& graph, CheckMode check, const Arrays& before,
                      const Outcome& outcome, const Arrays& after);

// The numbers of an output in a reply.
HostArray ToArray(const Output& output);

}  // namespace blasd::conformance
