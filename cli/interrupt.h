// What signals do to the program. CleanUpOnInterrupt and StopSignal must come before any thread
// starts, since threads inherit the signal mask.
#pragma once

#include <csignal>

#include "absl/status/status.h"

namespace blasd::cli {

// From now on SIGINT, SIGTERM and SIGHUP remove unfinished output files at once. The command then
// has a moment to notice, and to free what it holds in a daemon, before the signal ends the
// process.
void CleanUpOnInterrupt();
// CANCELLED in that moment.
absl::Status CheckInterrupt();
// Cuts it short.
void DieIfInterrupted();

// Makes a closed pipe or a file-size limit an ordinary error, which removes unfinished files too.
void ReportWriteFailures();

// Holds back SIGINT and SIGTERM from its construction on, so that none is lost before Wait.
class StopSignal {
 public:
  StopSignal();
  void Wait() const;

 private:
  sigset_t signals_{};
};

}  // namespace blasd::cli
