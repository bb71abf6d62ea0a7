// A progress bar on stderr, for work that lasts long enough to need one.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <thread>

#include "absl/synchronization/notification.h"

namespace blasd::cli {

// Draws from a thread of its own, so its clock runs on while the work waits for a disk or a daemon.
// It draws nothing unless stderr is a terminal, and leaves nothing there once destroyed.
class Progress {
 public:
  Progress(std::string activity, int64_t total_bytes);
  ~Progress();

  // Counts the work so far as done, and begins the next `bytes` of the total.
  void BeginWork(int64_t bytes);
  // Says how much of those is done.
  void Reach(double fraction);

 private:
  void Draw() const;

  std::string activity_;
  int64_t total_bytes_;
  int64_t earlier_bytes_ = 0;
  int64_t current_bytes_ = 0;
  std::atomic<double> done_bytes_ = 0;
  absl::Notification ended_;
  std::thread drawer_;
};

}  // namespace blasd::cli
