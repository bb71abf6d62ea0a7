#include "server/rpc/thread_pool.h"

#include <utility>

namespace blasd::server {
namespace {

// Enough for the four streams of a large transfer and as many other calls.
constexpr size_t kMaxIdleThreads = 8;

}  // namespace

void ThreadPool::Run(std::function<void()> task) {
  absl::ReleasableMutexLock lock(&mutex_);
  tasks_.push_back(std::move(task));
  if (tasks_.size() > idle_) {
    const auto thread = threads_.emplace(threads_.end());
    *thread = std::thread(&ThreadPool::Work, this, thread);
    ++idle_;
    return;
  }
  lock.Release();
  wake_.Signal();
}

void ThreadPool::Join() {
  absl::ReleasableMutexLock lock(&mutex_);
  stopping_ = true;
  wake_.SignalAll();
  mutex_.Await(absl::Condition(this, &ThreadPool::HasNoThreads));
  std::thread last = std::move(last_ended_);
  lock.Release();
  if (last.joinable()) last.join();
}

void ThreadPool::Work(Threads::iterator self) {
  mutex_.Lock();
  while (!tasks_.empty() || (!stopping_ && idle_ <= kMaxIdleThreads)) {
    if (tasks_.empty()) {
      wake_.Wait(&mutex_);
      continue;
    }
    std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    --idle_;
    mutex_.Unlock();
    std::exchange(task, nullptr)();
    mutex_.Lock();
    ++idle_;
  }
  --idle_;
  std::thread previous = std::exchange(last_ended_, std::move(*self));
  threads_.erase(self);
  mutex_.Unlock();
  if (previous.joinable()) previous.join();
}

}  // namespace blasd::server
