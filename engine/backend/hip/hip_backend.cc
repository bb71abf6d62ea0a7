#include <array>
#include <chrono>
#include <memory>
#include <optional>
#include <utility>

#include "blasd/error.h"
#include "engine/backend/gpu_backend.h"
#include "engine/backend/hip/caller_runs.h"
#include "engine/backend/hip/card.h"
#include "engine/backend/hip/completion_thread.h"
#include "engine/backend/hip/run_stream.h"
#include "engine/backend/hip/runtime.h"
#include "engine/backend/hip/transfers.h"

namespace blasd::engine {
namespace hip {
namespace {

constexpr int kStreams = 8;
// By their makers' figures, cards read all their memory in 25 to 50 ms.
constexpr double kSliceCostPerByte = 2;
// For a longer run, handing over to the completion thread adds only a few percent to its time.
constexpr std::chrono::milliseconds kCallerPollsFor(1);

// Each call makes its device the current one, and then leaves the thread as it found it.
class HipBackend final : public Backend {
 public:
  explicit HipBackend(int device) : device_(device) {}

  absl::Status Open(const BackendOptions& options) {
    const DeviceScope scope(device_);
    BLASD_ASSIGN_OR_RETURN(const Card card, DescribeCard(device_));
    launch_options_ = {options.plain_launches, card};
    BLASD_ASSIGN_OR_RETURN(transfers_, Transfers::Create());
    if (options.embedded) caller_runs_.emplace(device_, card);
    for (int i = 0; i < kStreams && !options.embedded; ++i) BLASD_RETURN_IF_ERROR(OpenStream(i));
    size_t free = 0;
    size_t total = 0;
    BLASD_RETURN_IF_ERROR(Check(hipMemGetInfo(&free, &total), "measuring its memory"));
    info_ = {"gpu", card.name, static_cast<int64_t>(options.embedded ? total : free), kStreams,
             kSliceCostPerByte * static_cast<double>(total)};
    completions_.emplace(device_, kStreams);
    return absl::OkStatus();
  }

  ~HipBackend() override {
    const DeviceScope scope(device_);
    completions_.reset();
    caller_runs_.reset();
    streams_ = {};
    transfers_.reset();
  }

  const DeviceInfo& info() const override { return info_; }

  absl::StatusOr<Slab> Reserve(int64_t bytes) override {
    const DeviceScope scope(device_);
    BLASD_ASSIGN_OR_RETURN(DeviceBytes slab, NewDeviceBytes(bytes));
    return Slab(slab.release(), [device = device_](std::byte* start) {
      const DeviceScope freeing(device);
      DeviceBytes::deleter_type()(start);
    });
  }

  absl::Status Write(std::byte* device, std::span<const std::byte> host) override {
    const DeviceScope scope(device_);
    return transfers_->Write(device, {&host, 1});
  }

  absl::Status Gather(std::byte* device, HostPieces host) override {
    const DeviceScope scope(device_);
    return transfers_->Write(device, host);
  }

  absl::Status Read(const std::byte* device, std::span<std::byte> host) override {
    const DeviceScope scope(device_);
    return transfers_->Read(device, host);
  }

  absl::Status Copy(const std::byte* from, std::byte* to, int64_t bytes) override {
    const DeviceScope scope(device_);
    return transfers_->Copy(from, to, bytes);
  }

  absl::Status Clear(std::byte* device, int64_t bytes) override {
    const DeviceScope scope(device_);
    return transfers_->Clear(device, bytes);
  }

  void Start(int stream, RunGroup group, DoneCallback done) override {
    const DeviceScope scope(device_);
    if (streams_[stream] == nullptr) {
      if (absl::Status status = OpenStream(stream); !status.ok()) return done(std::move(status));
    }
    streams_[stream]->Begin(group);
    if (group.caller_waits) {
      const auto deadline = std::chrono::steady_clock::now() + kCallerPollsFor;
      do {
        if (auto result = streams_[stream]->Poll()) return done(*std::move(result));
      } while (std::chrono::steady_clock::now() < deadline);
    }
    completions_->Add(stream, *streams_[stream], std::move(done));
  }

  DirectRunner* direct() override { return caller_runs_ ? &*caller_runs_ : nullptr; }

 private:
  absl::Status OpenStream(int stream) {
    BLASD_ASSIGN_OR_RETURN(streams_[stream], RunStream::Create(launch_options_));
    return absl::OkStatus();
  }

  const int device_;
  DeviceInfo info_;
  LaunchOptions launch_options_;
  std::unique_ptr<Transfers> transfers_;
  std::array<std::unique_ptr<RunStream>, kStreams> streams_;
  std::optional<CallerRuns> caller_runs_;
  std::optional<CompletionThread> completions_;
};

}  // namespace
}  // namespace hip

absl::StatusOr<std::unique_ptr<Backend>> OpenGpuBackend(const BackendOptions& options) {
  BLASD_ASSIGN_OR_RETURN(const int count, CountGpus());
  if (options.device >= count) {
    return absl::NotFoundError(
        absl::StrCat("gpu:", options.device, " is past the last, gpu:", count - 1));
  }
  auto backend = std::make_unique<hip::HipBackend>(options.device);
  BLASD_RETURN_IF_ERROR(backend->Open(options));
  return backend;
}

}  // namespace blasd::engine
