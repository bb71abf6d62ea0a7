// The thread that sees runs finish.
#pragma once

#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

#include "engine/backend/backend.h"
#include "engine/backend/hip/run_stream.h"

namespace blasd::engine::hip {

// Polls while runs are in flight and for a moment after, and sleeps otherwise. A host callback
// would wake later, and may not call HIP. The destructor waits for the runs that are being watched.
class Watcher {
 public:
  explicit Watcher(int streams);
  ~Watcher();

  // Calls `done` on the watcher's thread once the run ends. Thread-safe, for different `index`es.
  void Watch(int index, RunStream& stream, Backend::DoneCallback done);

 private:
  struct Flight {
    Backend::DoneCallback done;
    std::atomic<RunStream*> stream = nullptr;  // While set, the flight is the watcher's.
  };

  // Says whether the run has ended.
  static bool Land(Flight& flight);
  void Serve();
  void Wake();

  std::vector<Flight> flights_;
  std::atomic<uint32_t> wakes_ = 0;
  std::atomic<bool> stopping_ = false;
  std::jthread thread_;
};

}  // namespace blasd::engine::hip
