// Keeps track of the host program's own memory that buffers view, so that work on two views of the
// same bytes is ordered.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <tuple>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/container/btree_map.h"
#include "absl/synchronization/mutex.h"
#include "engine/scheduler/access_queue.h"

namespace blasd::engine {

// Whoever may touch the bytes holds it.
struct View {
  uintptr_t begin() const { return reinterpret_cast<uintptr_t>(bytes.data()); }
  uintptr_t end() const { return begin() + bytes.size(); }

  std::span<std::byte> bytes;
  // Work on it claims all of these: its own, and then the own queue of each view that it overlapped
  // when it was made. So any two views that overlap share the older one's queue.
  std::vector<std::shared_ptr<AccessQueue>> queues;
  // Empty unless it stands for several overlapping views, for one job. It then has their queues.
  std::vector<std::shared_ptr<const View>> parts;
};

// Thread-safe. It must outlive its views.
class ViewIndex {
 public:
  // The view is in the index until its last holder drops it.
  std::shared_ptr<const View> Add(std::span<std::byte> bytes) ABSL_LOCKS_EXCLUDED(mutex_);
  // Drops a view that Add gave, and blocks until every other holder has too.
  void AwaitUnused(std::shared_ptr<const View> view) ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  // The bits of the view's size, its first address, and its own queue. Grouping by size bounds how
  // far before an address a view that covers it can begin.
  using Key = std::tuple<int, uintptr_t, uintptr_t>;
  static Key KeyOf(const View& view);

  absl::Mutex mutex_;
  absl::btree_map<Key, const View*> views_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace blasd::engine
