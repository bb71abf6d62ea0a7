// Launches a program's kernels on one stream, as a cached HIP graph.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kernels/pass.h"
#include "kernels/program.h"
#include "server/backend/hip/runtime.h"

namespace blasd::server::hip {

inline constexpr size_t kMaxCachedGraphs = 128;
// A longer program is launched kernel by kernel, so that no graph holds much of the driver's
// memory.
inline constexpr size_t kMaxGraphNodes = 256;

struct LaunchOptions {
  bool plain = false;  // Launch kernels one by one.
  int processors = 0;  // The device's multiprocessors, or compute units.
};

// Each stream has its own, since nothing orders two launches of one graph. A graph is never
// updated: its kernels all read `table`, which the stream fills before each launch.
// Not thread-safe.
class Launcher {
 public:
  using Launches = std::vector<kernels::Launch>;

  // What to launch: `graph`, or the kernels one by one if that is null.
  struct Prepared {
    hipGraphExec_t graph = nullptr;
    bool cache_hit = false;
  };

  Launcher(kernels::RunTable* table, LaunchOptions options) : table_(table), options_(options) {}

  // The stream must be idle, since this may destroy a graph.
  absl::StatusOr<Prepared> Prepare(const Launches& launches);
  absl::Status Launch(const Launches& launches, const Prepared& prepared, hipStream_t stream) const;

 private:
  struct Entry {
    OwnedGraphExec graph;
    uint64_t last_use = 0;
  };

  absl::StatusOr<OwnedGraphExec> Build(const Launches& launches) const;

  kernels::RunTable* table_;
  LaunchOptions options_;
  absl::flat_hash_map<Launches, Entry> graphs_;
  uint64_t uses_ = 0;
};

}  // namespace blasd::server::hip
