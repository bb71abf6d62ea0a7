// The tables of runs that the host program has captured into graphs of its own.
#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>

#include "absl/status/statusor.h"
#include "engine/backend/direct_runner.h"
#include "engine/backend/hip/runtime.h"
#include "engine/backend/hip/table.h"

namespace blasd::engine::hip {

// Each launch of such a graph copies the table from pinned memory again, so it must stay as it is
// for as long as the graph or any instance of it lives. After that it serves another captured run,
// since freeing it would wait for the device. Thread-safe. It must outlive the graphs.
class CapturedTables {
 public:
  // A table of at least `bytes`. The graph that `stream` is being captured into holds it, and
  // `keep`.
  absl::StatusOr<Table> Take(int64_t bytes, hipStream_t stream, DirectRunner::Keep keep);

  // Drops the `keep` of each graph that has gone.
  void Reclaim();

 private:
  struct Entry {
    TableMemory memory;
    int64_t bytes = 0;
    DirectRunner::Keep keep;
    // The runtime sets it on a thread of its own, which may not call HIP. Null while it is spare.
    std::shared_ptr<std::atomic<bool>> graph_is_gone;
  };

  std::mutex mutex_;
  std::list<Entry> entries_;
};

}  // namespace blasd::engine::hip
