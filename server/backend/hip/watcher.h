// The thread that sees runs finish.
#pragma once

#include <thread>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "server/backend/backend.h"
#include "server/backend/hip/run_stream.h"

namespace blasd::server::hip {

// Polls while runs are in flight, and sleeps otherwise. A host callback would wake later, and may
// not call HIP. The destructor waits for the runs that are being watched.
class Watcher {
 public:
  Watcher();
  ~Watcher();

  // Calls `done` on the watcher's thread once the stream's run ends. Thread-safe.
  void Watch(RunStream& stream, Backend::DoneCallback done) ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  struct Flight {
    RunStream* stream;
    Backend::DoneCallback done;
  };

  void Serve();
  bool HasNews() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return stopping_ || !new_.empty(); }

  absl::Mutex mutex_;
  std::vector<Flight> new_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::jthread thread_;
};

}  // namespace blasd::server::hip
