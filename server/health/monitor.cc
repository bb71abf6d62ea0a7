#include "server/health/monitor.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"

namespace blasd::server {
namespace {

constexpr absl::Duration kPeriod = absl::Seconds(1);

}  // namespace

HealthMonitor::HealthMonitor(MonitorOptions options)
    : options_(std::move(options)), thread_(&HealthMonitor::KeepChecking, this) {}

HealthMonitor::~HealthMonitor() {
  stopping_.Notify();
  thread_.join();
}

void HealthMonitor::KeepChecking() const {
  while (!stopping_.WaitForNotificationWithTimeout(std::min(kPeriod, options_.timeout))) {
    absl::Status result;
    absl::Notification done;
    // A call into a hung driver cannot be given a deadline, so another thread makes it.
    std::thread checker([&] {
      result = options_.check();
      done.Notify();
    });
    if (!done.WaitForNotificationWithTimeout(options_.timeout)) {
      options_.report(absl::DeadlineExceededError(absl::StrCat(
          "the known-answer job has not finished in ", absl::FormatDuration(options_.timeout))));
    }
    checker.join();
    options_.report(result);
  }
}

}  // namespace blasd::server
