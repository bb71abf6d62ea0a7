// Launches a program's kernels on one stream, as a cached HIP graph.
#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/backend/hip/card.h"
#include "engine/backend/hip/kernel_nodes.h"
#include "engine/backend/hip/runtime.h"
#include "kernels/hip/gpu_table.h"
#include "kernels/program.h"

namespace blasd::engine::hip {

// A full cache drops a graph only if this many launches have gone by without it. Until then a new
// shape is launched kernel by kernel, which costs far less than building a graph each time.
inline constexpr uint64_t kLaunchesToOutlive = 256;
// A longer program is launched kernel by kernel, so that no graph holds much of the driver's
// memory.
inline constexpr size_t kMaxGraphNodes = 256;

struct LaunchOptions {
  bool plain = false;  // Launch kernels one by one.
  Card card;
};

// It owns its stream, since two launches of one graph on different streams could overlap. A graph
// is never updated: its kernels all read `table`, which is filled for each launch. Not thread-safe.
class Launcher {
 public:
  // All that a graph depends on. Each row of its grids serves one table.
  struct Shape {
    std::vector<kernels::Launch> launches;
    uint32_t rows = 1;
    bool in_order = false;  // The tables have a grid each instead, one after another.

    bool operator==(const Shape&) const = default;

    template <typename H>
    friend H AbslHashValue(H state, const Shape& shape) {
      return H::combine(std::move(state), shape.launches, shape.rows, shape.in_order);
    }
  };

  // What to launch: `graph`, or the kernels one by one if that is null.
  struct Prepared {
    hipGraphExec_t graph = nullptr;
    bool cache_hit = false;
  };

  // A program's kernels come between two other nodes of the graph. For small runs those are kernels
  // that copy the table in and the results out. For large runs they record events; outside the
  // graph, these would also time the host as it launches it.
  struct CopyKernels {
    kernels::GpuTable* on_host;
  };
  struct TimingEvents {
    hipEvent_t started;
    hipEvent_t ended;
  };
  using OuterNodes = std::variant<CopyKernels, TimingEvents>;

  Launcher(OwnedStream stream, LaunchOptions options, kernels::GpuTable* table, OuterNodes outer);

  hipStream_t stream() const { return stream_.get(); }

  // May wait for the stream, in order to destroy a graph.
  absl::StatusOr<Prepared> Prepare(const Shape& shape);
  absl::Status Launch(const Shape& shape, const Prepared& prepared) const;

 private:
  struct Entry {
    OwnedGraphExec graph;
    uint64_t last_use = 0;
  };

  absl::Status ForEachNode(const Shape& shape, UseKernel launch,
                           absl::FunctionRef<absl::Status(hipEvent_t)> record) const;
  absl::StatusOr<OwnedGraphExec> Build(const Shape& shape) const;

  LaunchOptions options_;
  kernels::GpuTable* table_;
  OuterNodes outer_;
  absl::flat_hash_map<Shape, Entry> graphs_;
  uint64_t uses_ = 0;
  OwnedStream stream_;  // Destroyed first: a graph may still be ending after its results are in.
};

}  // namespace blasd::engine::hip
