// A device that does what the simulation tells it, when it does.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "engine/backend/backend.h"
#include "engine/backend/cpu/cpu_backend.h"

namespace blasd::engine {

// It computes with the CPU back end, but only as a group ends, and last run first, so two runs
// that should not overlap can take effect in the wrong order. Its fresh memory is full of NaNs. Not
// thread-safe.
class SimulatedDevice final : public Backend {
 public:
  size_t running() const { return runs_.size(); }
  int64_t computed() const { return computed_; }
  int64_t shared_launches() const { return shared_launches_; }

  // Ends the group with this index among those running.
  void Finish(size_t index);
  // Ends every run with a device fault.
  void Break();
  void set_out_of_memory(bool out) { out_of_memory_ = out; }

  const DeviceInfo& info() const override { return cpu_->info(); }
  absl::StatusOr<Slab> Reserve(int64_t bytes) override;
  absl::Status Write(std::byte* device, std::span<const std::byte> host) override {
    return cpu_->Write(device, host);
  }
  absl::Status Read(const std::byte* device, std::span<std::byte> host) override {
    return cpu_->Read(device, host);
  }
  absl::Status Copy(const std::byte* from, std::byte* to, int64_t bytes) override {
    return cpu_->Copy(from, to, bytes);
  }
  absl::Status Clear(std::byte* device, int64_t bytes) override {
    return cpu_->Clear(device, bytes);
  }
  void Start(int stream, RunGroup group, DoneCallback done) override;

 private:
  struct Started {
    int stream;
    RunGroup group;
    DoneCallback done;
  };

  const std::unique_ptr<Backend> cpu_ = OpenCpuBackend();
  std::vector<Started> runs_;
  int64_t computed_ = 0;
  int64_t shared_launches_ = 0;
  bool out_of_memory_ = false;
};

}  // namespace blasd::engine
