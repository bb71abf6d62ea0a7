// Finds the handles of large outputs that went out in answers which were lost.
#pragma once

#include <deque>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/time/time.h"
#include "server/engine/buffer_store.h"

namespace blasd::engine {

// Each answer for a job gives its large outputs new handles. Once a client has let go of one, the
// output's others are spare: either it never saw them, or it is about to free them too. Not
// thread-safe.
class OutputHandles {
 public:
  void Add(BufferId id, const DeviceBuffer& output);
  // Any buffer's id may be given.
  void LetGo(BufferId id);

  // Notes that at least `step` has passed since the last call, and gives the handles that have been
  // spare for `patience`. Some may have been freed since.
  std::vector<BufferId> Age(absl::Duration step, absl::Duration patience);

 private:
  struct Spare {
    BufferId id;
    absl::Duration since;  // On the scale of `age_`.
  };

  absl::flat_hash_map<BufferId, const DeviceBuffer*> outputs_;
  absl::flat_hash_map<const DeviceBuffer*, std::vector<BufferId>> handles_;
  std::deque<Spare> spares_;  // Oldest first.
  absl::Duration age_;
};

}  // namespace blasd::engine
