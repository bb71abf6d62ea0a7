// Threads that share out the iterations of a loop.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <thread>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/functional/function_ref.h"
#include "absl/synchronization/mutex.h"

namespace blasd::server {

// Thread-safe. The destructor runs what was posted, then joins the threads.
class Workers {
 public:
  explicit Workers(int threads);
  ~Workers();

  int size() const { return static_cast<int>(threads_.size()); }

  void Post(std::function<void()> task) ABSL_LOCKS_EXCLUDED(mutex_);

  // Calls `body(i)` for each i below `count`, on this thread and on up to `helpers` of the workers
  // as they come free. Returns when all calls have.
  void ForEach(int64_t count, int helpers, absl::FunctionRef<void(int64_t)> body);

 private:
  void Serve();
  bool HasNews() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return stopping_ || !tasks_.empty();
  }

  absl::Mutex mutex_;
  std::deque<std::function<void()>> tasks_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::vector<std::jthread> threads_;
};

}  // namespace blasd::server
