#include <chrono>
#include <memory>
#include <utility>
#include <vector>

#include "blasd/error.h"
#include "engine/backend/gpu_backend.h"
#include "engine/backend/hip/completion_thread.h"
#include "engine/backend/hip/run_stream.h"
#include "engine/backend/hip/runtime.h"
#include "engine/backend/hip/transfers.h"

namespace blasd::engine {
namespace hip {
namespace {

constexpr int kStreams = 8;
// For a longer run, handing over to the completion thread adds only a few percent to its time.
constexpr std::chrono::milliseconds kCallerPollsFor(1);

// With no card, counting is the only call whose error says so.
absl::Status FindDevice() {
  int count = 0;
  const hipError_t error = hipGetDeviceCount(&count);
  if (error == hipErrorNoDevice || (error == hipSuccess && count == 0)) {
    return absl::NotFoundError("the driver sees no device");
  }
  // This error means either a driver that is too old, which is reported, or no driver at all.
  int version = 0;
  if (error == hipErrorInsufficientDriver && hipDriverGetVersion(&version) == hipSuccess &&
      version == 0) {
    return absl::NotFoundError("no driver is installed");
  }
  return Check(error, "counting devices");
}

// Drives the first device that the driver shows.
class HipBackend final : public Backend {
 public:
  absl::Status Open(bool plain_launches) {
    hipDeviceProp_t properties{};
    BLASD_RETURN_IF_ERROR(Check(hipGetDeviceProperties(&properties, 0), "describing itself"));
    BLASD_ASSIGN_OR_RETURN(transfers_, Transfers::Create());
    for (int i = 0; i < kStreams; ++i) {
      BLASD_ASSIGN_OR_RETURN(streams_.emplace_back(),
                             RunStream::Create({plain_launches, properties.multiProcessorCount}));
    }
    size_t free = 0;
    size_t total = 0;
    BLASD_RETURN_IF_ERROR(Check(hipMemGetInfo(&free, &total), "measuring its memory"));
    info_ = {"gpu", properties.name, static_cast<int64_t>(free), kStreams};
    return absl::OkStatus();
  }

  const DeviceInfo& info() const override { return info_; }

  absl::StatusOr<Slab> Reserve(int64_t bytes) override {
    BLASD_ASSIGN_OR_RETURN(DeviceBytes slab, NewDeviceBytes(bytes));
    return Slab(std::move(slab));
  }

  absl::Status Write(std::byte* device, std::span<const std::byte> host) override {
    return transfers_->Write(device, {&host, 1});
  }

  absl::Status Gather(std::byte* device, HostPieces host) override {
    return transfers_->Write(device, host);
  }

  absl::Status Read(const std::byte* device, std::span<std::byte> host) override {
    return transfers_->Read(device, host);
  }

  absl::Status Copy(const std::byte* from, std::byte* to, int64_t bytes) override {
    return transfers_->Copy(from, to, bytes);
  }

  absl::Status Clear(std::byte* device, int64_t bytes) override {
    return transfers_->Clear(device, bytes);
  }

  void Start(int stream, RunGroup group, DoneCallback done) override {
    streams_[stream]->Begin(group.runs);
    if (group.caller_waits) {
      const auto deadline = std::chrono::steady_clock::now() + kCallerPollsFor;
      do {
        if (auto result = streams_[stream]->Poll()) return done(*std::move(result));
      } while (std::chrono::steady_clock::now() < deadline);
    }
    completions_.Add(stream, *streams_[stream], std::move(done));
  }

 private:
  DeviceInfo info_;
  std::unique_ptr<Transfers> transfers_;
  std::vector<std::unique_ptr<RunStream>> streams_;
  CompletionThread completions_{kStreams};  // Last, so that it stops before the streams go.
};

}  // namespace
}  // namespace hip

absl::StatusOr<std::unique_ptr<Backend>> OpenGpuBackend(bool plain_launches) {
  BLASD_RETURN_IF_ERROR(hip::FindDevice());
  auto backend = std::make_unique<hip::HipBackend>();
  BLASD_RETURN_IF_ERROR(backend->Open(plain_launches));
  return backend;
}

}  // namespace blasd::engine
