#include "server/backend/hip/transfers.h"

#include <algorithm>
#include <utility>

#include "blasd/error.h"

namespace blasd::server::hip {
namespace {

constexpr int kChannels = 8;
// A chunk on the wire fits in one go.
constexpr size_t kStagingBytes = 2 << 20;

}  // namespace

absl::Status Transfers::Channel::Finish(hipError_t enqueued, const char* doing) const {
  BLASD_RETURN_IF_ERROR(Check(enqueued, doing));
  return Check(hipStreamSynchronize(stream.get()), doing);
}

absl::StatusOr<std::unique_ptr<Transfers>> Transfers::Create() {
  std::unique_ptr<Transfers> transfers(new Transfers);
  BLASD_ASSIGN_OR_RETURN(transfers->pinned_, NewPinnedBytes(kChannels * kStagingBytes));
  const absl::MutexLock lock(&transfers->mutex_);
  for (int i = 0; i < kChannels; ++i) {
    BLASD_ASSIGN_OR_RETURN(OwnedStream stream, NewStream());
    transfers->free_.push_back({transfers->pinned_.get() + i * kStagingBytes, std::move(stream)});
  }
  return transfers;
}

absl::Status Transfers::WithChannel(absl::FunctionRef<absl::Status(const Channel&)> use) {
  mutex_.LockWhen(absl::Condition(this, &Transfers::HasFreeChannel));
  Channel channel = std::move(free_.back());
  free_.pop_back();
  mutex_.Unlock();
  absl::Status status = use(channel);
  const absl::MutexLock lock(&mutex_);
  free_.push_back(std::move(channel));
  return status;
}

absl::Status Transfers::Write(std::byte* device, std::span<const std::byte> host) {
  return WithChannel([&](const Channel& channel) {
    for (size_t done = 0; done < host.size(); done += kStagingBytes) {
      const size_t size = std::min(kStagingBytes, host.size() - done);
      std::copy_n(&host[done], size, channel.staging);
      BLASD_RETURN_IF_ERROR(
          channel.Finish(hipMemcpyAsync(device + done, channel.staging, size, hipMemcpyHostToDevice,
                                        channel.stream.get()),
                         "uploading"));
    }
    return absl::OkStatus();
  });
}

absl::Status Transfers::Read(const std::byte* device, std::span<std::byte> host) {
  return WithChannel([&](const Channel& channel) {
    for (size_t done = 0; done < host.size(); done += kStagingBytes) {
      const size_t size = std::min(kStagingBytes, host.size() - done);
      BLASD_RETURN_IF_ERROR(
          channel.Finish(hipMemcpyAsync(channel.staging, device + done, size, hipMemcpyDeviceToHost,
                                        channel.stream.get()),
                         "downloading"));
      std::copy_n(channel.staging, size, &host[done]);
    }
    return absl::OkStatus();
  });
}

absl::Status Transfers::Copy(const std::byte* from, std::byte* to, int64_t bytes) {
  return WithChannel([&](const Channel& channel) {
    return channel.Finish(
        hipMemcpyAsync(to, from, bytes, hipMemcpyDeviceToDevice, channel.stream.get()), "copying");
  });
}

absl::Status Transfers::Clear(std::byte* device, int64_t bytes) {
  return WithChannel([&](const Channel& channel) {
    return channel.Finish(hipMemsetAsync(device, 0, bytes, channel.stream.get()), "clearing");
  });
}

}  // namespace blasd::server::hip
