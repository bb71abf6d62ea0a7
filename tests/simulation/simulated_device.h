// A device that does what the simulation tells it, when it does.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "engine/backend/cpu/cpu_backend.h"
#include "tests/engine/forwarding_backend.h"

namespace blasd::engine {

// It computes with the CPU back end, but only as a group ends, and last run first, so two runs
// that should not overlap can take effect in the wrong order. Its fresh memory is full of NaNs. Not
// thread-safe.
class SimulatedDevice final : public ForwardingBackend {
 public:
  SimulatedDevice() : ForwardingBackend(OpenCpuBackend()) {}

  size_t running() const { return runs_.size(); }
  int64_t computed() const { return computed_; }
  int64_t shared_launches() const { return shared_launches_; }
  int64_t launches_in_order() const { return launches_in_order_; }

  // Ends the group with this index among those running.
  void Finish(size_t index);
  // Ends every run with a device fault.
  void Break();
  void set_out_of_memory(bool out) { out_of_memory_ = out; }

  absl::StatusOr<Slab> Reserve(int64_t bytes) override;
  void Start(int stream, RunGroup group, DoneCallback done) override;

 private:
  struct Started {
    int stream;
    RunGroup group;
    DoneCallback done;
  };

  std::vector<Started> runs_;
  int64_t computed_ = 0;
  int64_t shared_launches_ = 0;
  int64_t launches_in_order_ = 0;
  bool out_of_memory_ = false;
};

}  // namespace blasd::engine
