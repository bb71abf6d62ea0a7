// Finds the handles of large outputs that went out in answers which were lost.
#pragma once

#include <deque>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/time/time.h"
#include "engine/buffers/buffer_store.h"

namespace blasd::server {

// Each answer for a job gives its large outputs new handles. Once a client has freed or named
// one, the output's other handles are spare: it either never saw them, or is about to free them
// too. Not thread-safe.
class OutputHandles {
 public:
  void Add(BufferId id, const engine::DeviceBuffer& output);
  // Any buffer's id may be given.
  void Release(BufferId id);

  // Notes that at least `step` has passed since the last call, and gives the handles that have been
  // spare for `grace`. Some may have been freed since.
  std::vector<BufferId> Age(absl::Duration step, absl::Duration grace);

 private:
  struct Spare {
    BufferId id;
    absl::Duration since;  // On the scale of `age_`.
  };

  absl::flat_hash_map<BufferId, const engine::DeviceBuffer*> outputs_;
  absl::flat_hash_map<const engine::DeviceBuffer*, std::vector<BufferId>> handles_;
  std::deque<Spare> spares_;  // Oldest first.
  absl::Duration age_;
};

}  // namespace blasd::server
