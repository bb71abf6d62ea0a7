// Checks the device again and again, and notices a check that does not come back.
#pragma once

#include <functional>
#include <thread>

#include "absl/status/status.h"
#include "absl/synchronization/notification.h"
#include "absl/time/time.h"

namespace blasd::server {

struct MonitorOptions {
  std::function<absl::Status()> check;  // It may block for ever.
  absl::Duration timeout;
  // Gets each check's result. One that overruns `timeout` is first reported as DEADLINE_EXCEEDED.
  // Calls come one at a time, on the monitor's thread.
  std::function<void(const absl::Status&)> report;
};

class HealthMonitor {
 public:
  explicit HealthMonitor(MonitorOptions options);
  // Waits for a check that is under way.
  ~HealthMonitor();

 private:
  void KeepChecking() const;

  const MonitorOptions options_;
  absl::Notification stopping_;
  std::thread thread_;
};

}  // namespace blasd::server
