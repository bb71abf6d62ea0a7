// Fuses a graph into as few passes as its meaning allows, and reads the results back.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "blasd/explanation.h"
#include "blasd/outcome.h"
#include "engine/graph/graph.h"
#include "engine/plan/task.h"
#include "kernels/program.h"

namespace blasd::engine {

// An output that goes back to the client.
struct ReplyLayout {
  std::string name;
  DType type = DType::kF64;
  int64_t count = 0;
  bool overflows = false;  // It goes to the next of Plan::overflow_buffers.
  int64_t offset = 0;      // Otherwise, where its bytes are in the reply.
  int tally = kNone;       // If set, it is the zeros that this counter holds. See TaskList.
};

// A pass that stays idle if its alpha changes nothing.
struct Conditional {
  size_t pass = 0;
  int check = 0;             // The counter in which it says that it stayed idle.
  int if_unchanged = kNone;  // An earlier check of the same data, which is then reported instead.
};

struct Plan {
  kernels::Program program;
  Explanation explanation;
  int64_t scratch_bytes = 0;
  // For each of Graph::buffers, the first stage that writes it. Empty if the job only reads it.
  std::vector<std::optional<int>> first_write;
  // Buffers that each run must create, and list after the graph's own. Their content can be any.
  std::vector<BufferShape> overflow_buffers;
  std::vector<ReplyLayout> replies;
  std::vector<Check> checks;     // Those of the report. Several may have one counter.
  std::vector<uint32_t> guards;  // See TaskList. Their counters start at `first_guard`.
  int first_guard = 0;
  std::vector<Conditional> conditionals;
  std::vector<int> stages;  // Of each pass.
};

// Pure and deterministic, and the same for every back end. It cannot fail.
Plan MakePlan(const Graph& graph);

// The outcome of a run that ended without a fault. `buffers` are the graph's and then the overflow
// buffers. Of the statistics, it fills the passes and the bytes.
Outcome ReadOutcome(const Graph& graph, const Plan& plan, std::span<const BufferId> buffers,
                    std::span<const kernels::CheckCounts> counts, std::string_view reply);

}  // namespace blasd::engine
