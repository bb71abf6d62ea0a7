// The thread that notices when runs finish, and calls their callbacks.
#pragma once

#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

#include "engine/backend/backend.h"
#include "engine/backend/hip/run_stream.h"

namespace blasd::engine::hip {

// Polls while runs are in flight and for a moment after, and sleeps otherwise. A HIP host callback
// would come later, and may not call HIP. The destructor waits for the runs that were added.
class CompletionThread {
 public:
  CompletionThread(int device, int streams);
  ~CompletionThread();

  // Calls `done` on this object's thread once the runs on `stream`, which has number `index`, end.
  // Thread-safe, for different indices.
  void Add(int index, RunStream& stream, Backend::DoneCallback done);

 private:
  struct Slot {
    Backend::DoneCallback done;
    std::atomic<RunStream*> stream = nullptr;  // While it is set, only the thread uses the slot.
  };

  // If the slot's runs have ended, empties it, calls `done` and returns true.
  static bool CompleteIfEnded(Slot& slot);
  void Serve();
  void Wake();

  std::vector<Slot> slots_;  // One for each stream.
  std::atomic<uint32_t> wakes_ = 0;
  std::atomic<bool> stopping_ = false;
  std::jthread thread_;
};

}  // namespace blasd::engine::hip
