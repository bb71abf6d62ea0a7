// What signals do to the program. CleanUpOnInterrupt must come before any thread starts,
// since threads inherit the signal mask.
#pragma once

#include "absl/status/status.h"

namespace blasd::cli {

// From now on SIGINT, SIGTERM and SIGHUP remove unfinished output files at once. The command then
// has a moment to notice, and to free what it holds in a daemon, before the signal ends the
// process.
void CleanUpOnInterrupt();
// CANCELLED once such a signal has come.
absl::Status CheckInterrupt();
// If such a signal has come, ends the process with it now.
void DieIfInterrupted();

// Makes a closed pipe or a file-size limit an ordinary error, which removes unfinished files too.
void ReportWriteFailures();

}  // namespace blasd::cli
