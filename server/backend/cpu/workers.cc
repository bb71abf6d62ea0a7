#include "server/backend/cpu/workers.h"

#include <algorithm>
#include <atomic>
#include <latch>
#include <memory>
#include <utility>

namespace blasd::server {

Workers::Workers(int threads) {
  for (int i = 0; i < threads; ++i) threads_.emplace_back([this] { Serve(); });
}

Workers::~Workers() {
  const absl::MutexLock lock(&mutex_);
  stopping_ = true;
}

void Workers::Post(std::function<void()> task) {
  const absl::MutexLock lock(&mutex_);
  tasks_.push_back(std::move(task));
}

void Workers::ForEach(int64_t count, int helpers, absl::FunctionRef<void(int64_t)> body) {
  struct Loop {
    explicit Loop(int64_t count) : finished(count) {}
    std::atomic<int64_t> next = 0;
    std::latch finished;
  };
  // A helper that comes late finds no iteration left, and never touches `body`.
  const auto help = [loop = std::make_shared<Loop>(count), count, body](bool wait) {
    for (int64_t i = loop->next++; i < count; i = loop->next++) {
      body(i);
      loop->finished.count_down();
    }
    if (wait) loop->finished.wait();
  };
  for (int64_t i = 0; i < std::min<int64_t>(helpers, count - 1); ++i) Post([help] { help(false); });
  help(true);
}

void Workers::Serve() {
  while (true) {
    std::function<void()> task;
    {
      const absl::MutexLock lock(&mutex_, absl::Condition(this, &Workers::HasNews));
      if (tasks_.empty()) return;
      task = std::move(tasks_.front());
      tasks_.pop_front();
    }
    task();
  }
}

}  // namespace blasd::server
