// The real back end, behind a gate that a test can close.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "blasd/error.h"
#include "engine/backend/backend.h"

namespace blasd::engine {

// Thread-safe.
class GatedBackend : public Backend {
 public:
  // On the back end that $BLASD_TEST_BACKEND names: "cpu", the default, or "gpu".
  static absl::StatusOr<std::unique_ptr<GatedBackend>> Open();
  explicit GatedBackend(std::unique_ptr<Backend> real) : real_(std::move(real)) {}

  // Between these, runs that start stay running.
  void Hold();
  void Release();

  // Runs that end from now on report `status` in place of their results. OK gives the results back.
  void FailRuns(absl::Status status);
  void Break() { FailRuns(DeviceFault("the device broke")); }
  // Every run gets the scalars of the first, as from a driver that replays stale parameters.
  void FreezeScalars();

  const DeviceInfo& info() const override { return real_->info(); }
  absl::StatusOr<Slab> Reserve(int64_t bytes) override { return real_->Reserve(bytes); }
  absl::Status Write(std::byte* device, std::span<const std::byte> host) override {
    return real_->Write(device, host);
  }
  absl::Status Read(const std::byte* device, std::span<std::byte> host) override {
    return real_->Read(device, host);
  }
  absl::Status Copy(const std::byte* from, std::byte* to, int64_t bytes) override {
    return real_->Copy(from, to, bytes);
  }
  absl::Status Clear(std::byte* device, int64_t bytes) override {
    return real_->Clear(device, bytes);
  }
  void Start(int stream, RunGroup group, DoneCallback done) override;

 private:
  absl::Mutex mutex_;
  bool holding_ = false;
  absl::Status failure_;
  bool frozen_ = false;
  std::vector<std::complex<double>> first_scalars_;
  std::vector<std::function<void()>> held_;

  const std::unique_ptr<Backend> real_;
};

}  // namespace blasd::engine
