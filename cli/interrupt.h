// What signals do to the program. Both must be called before any thread starts, since threads
// inherit the signal mask.
#pragma once

#include <csignal>

namespace blasd::cli {

// From now on SIGINT, SIGTERM and SIGHUP remove unfinished output files before they end the
// process. A closed pipe or a file-size limit becomes an ordinary error, which removes them too.
void DiscardOutputsOnInterrupt();

// Holds back SIGINT and SIGTERM from its construction on, so that none is lost before Wait.
class StopSignal {
 public:
  StopSignal();
  void Wait() const;

 private:
  sigset_t signals_{};
};

}  // namespace blasd::cli
