#include "server/health/shared_device.h"

namespace blasd::server {

class SharedDevice::View final : public engine::Backend {
 public:
  View(SharedDevice& shared, bool rotates)
      : shared_(shared), device_(shared.device_), rotates_(rotates), info_(device_.info()) {
    if (rotates) info_.streams = 1;
  }

  const engine::DeviceInfo& info() const override { return info_; }
  absl::StatusOr<engine::Slab> Reserve(int64_t bytes) override { return device_.Reserve(bytes); }
  absl::Status Write(std::byte* device, std::span<const std::byte> host) override {
    return device_.Write(device, host);
  }
  absl::Status Gather(std::byte* device, engine::HostPieces host) override {
    return device_.Gather(device, host);
  }
  absl::Status Read(const std::byte* device, std::span<std::byte> host) override {
    return device_.Read(device, host);
  }
  absl::Status Copy(const std::byte* from, std::byte* to, int64_t bytes) override {
    return device_.Copy(from, to, bytes);
  }
  absl::Status Clear(std::byte* device, int64_t bytes) override {
    return device_.Clear(device, bytes);
  }

  void Start(int stream, engine::RunGroup group, DoneCallback done) override {
    if (rotates_) stream = last_stream_ = (last_stream_ + 1) % device_.info().streams;
    shared_.StartOrQueue(stream, std::move(group), std::move(done));
  }

 private:
  SharedDevice& shared_;
  engine::Backend& device_;
  const bool rotates_;
  engine::DeviceInfo info_;
  int last_stream_ = 0;  // With one stream, calls to Start cannot overlap.
};

SharedDevice::SharedDevice(engine::Backend& device)
    : device_(device),
      streams_(device.info().streams),
      for_clients_(std::make_unique<View>(*this, /*rotates=*/false)),
      for_checks_(std::make_unique<View>(*this, /*rotates=*/true)) {}

SharedDevice::~SharedDevice() = default;

void SharedDevice::StartOrQueue(int stream, engine::RunGroup group,
                                engine::Backend::DoneCallback done) {
  {
    Stream& state = streams_[stream];
    const absl::MutexLock lock(&state.mutex);
    if (std::exchange(state.busy, true)) {
      group.caller_waits = false;  // Another thread will start it.
      state.next.emplace(std::move(group), std::move(done));
      return;
    }
  }
  Start(stream, std::move(group), std::move(done));
}

void SharedDevice::Start(int stream, engine::RunGroup group, engine::Backend::DoneCallback done) {
  auto then = [this, stream, done = std::move(done)](absl::StatusOr<engine::RunResults> result) {
    decltype(Stream::next) next;
    {
      Stream& state = streams_[stream];
      const absl::MutexLock lock(&state.mutex);
      next.swap(state.next);
      state.busy = next.has_value();
    }
    if (next) Start(stream, std::move(next->first), std::move(next->second));
    done(std::move(result));
  };
  device_.Start(stream, std::move(group), std::move(then));
}

}  // namespace blasd::server
