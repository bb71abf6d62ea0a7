#include "cli/progress.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "cli/console.h"

namespace blasd::cli {
namespace {

constexpr absl::Duration kFirstDrawAfter = absl::Milliseconds(500);
constexpr absl::Duration kDrawEvery = absl::Milliseconds(100);
constexpr int kBarWidth = 30;

std::string Clock(absl::Duration duration) {
  const int64_t seconds = absl::ToInt64Seconds(duration);
  return absl::StrFormat("%d:%02d", seconds / 60, seconds % 60);
}

}  // namespace

Progress::Progress(std::string activity, int64_t total_bytes)
    : activity_(std::move(activity)), total_bytes_(std::max<int64_t>(total_bytes, 1)) {
  if (isatty(STDERR_FILENO) != 0) drawer_ = std::thread(&Progress::Draw, this);
}

Progress::~Progress() {
  ended_.Notify();
  if (drawer_.joinable()) drawer_.join();
}

void Progress::BeginWork(int64_t bytes) {
  earlier_bytes_ += std::exchange(current_bytes_, bytes);
  Reach(0);
}

void Progress::Reach(double fraction) {
  done_bytes_ =
      static_cast<double>(earlier_bytes_) + fraction * static_cast<double>(current_bytes_);
}

void Progress::Draw() const {
  const absl::Time start = absl::Now();
  for (absl::Duration pause = kFirstDrawAfter; !ended_.WaitForNotificationWithTimeout(pause);
       pause = kDrawEvery) {
    const double done = std::min(done_bytes_ / static_cast<double>(total_bytes_), 1.0);
    const absl::Duration elapsed = absl::Now() - start;
    std::string line = absl::StrFormat("%s [%-*s] %3d%%  %s", activity_, kBarWidth,
                                       std::string(static_cast<size_t>(done * kBarWidth), '#'),
                                       static_cast<int>(done * 100), Clock(elapsed));
    if (done > 0 && done < 1) line += ", " + Clock(elapsed * (1 / done - 1)) + " left";
    ShowStatus(line);
  }
  ShowStatus("");
}

}  // namespace blasd::cli
