// The real back end, behind a gate that a test can close.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "blasd/error.h"
#include "tests/engine/forwarding_backend.h"

namespace blasd::engine {

// Thread-safe.
class GatedBackend : public ForwardingBackend {
 public:
  // On the back end that $BLASD_TEST_BACKEND names: "cpu", the default, or "gpu".
  static absl::StatusOr<std::unique_ptr<GatedBackend>> Open();
  using ForwardingBackend::ForwardingBackend;

  // Between these, runs that start stay running.
  void Hold();
  void Release();

  // Runs that end from now on report `status` in place of their results. OK gives the results back.
  void FailRuns(absl::Status status);
  void Break() { FailRuns(DeviceFault("the device broke")); }
  // Every run gets the scalars of the first, as from a driver that replays stale parameters.
  void FreezeScalars();

  void Start(int stream, RunGroup group, DoneCallback done) override;

 private:
  absl::Mutex mutex_;
  bool holding_ = false;
  absl::Status failure_;
  bool frozen_ = false;
  std::vector<std::complex<double>> first_scalars_;
  std::vector<std::function<void()>> held_;
};

}  // namespace blasd::engine
