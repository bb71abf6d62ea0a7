// Gives each task a thread at once, so that a task that blocks never holds up another.
#pragma once

#include <deque>
#include <functional>
#include <list>
#include <thread>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"

namespace blasd::server {

// It starts a thread whenever none is idle, and keeps a few for later tasks. Thread-safe.
class ThreadPool {
 public:
  ~ThreadPool() { Join(); }

  void Run(std::function<void()> task) ABSL_LOCKS_EXCLUDED(mutex_);
  // Waits for all tasks and ends the threads. Run must not be called again.
  void Join() ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  using Threads = std::list<std::thread>;

  void Work(Threads::iterator self) ABSL_LOCKS_EXCLUDED(mutex_);
  bool HasNoThreads() const ABSL_SHARED_LOCKS_REQUIRED(mutex_) { return threads_.empty(); }

  absl::Mutex mutex_;
  absl::CondVar wake_;
  std::deque<std::function<void()>> tasks_ ABSL_GUARDED_BY(mutex_);
  Threads threads_ ABSL_GUARDED_BY(mutex_);
  size_t idle_ ABSL_GUARDED_BY(mutex_) = 0;  // Threads that are not running a task.
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  // A thread cannot join itself, so each one that ends joins the one that ended before it.
  std::thread last_ended_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace blasd::server
