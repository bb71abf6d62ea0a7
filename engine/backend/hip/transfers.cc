#include "engine/backend/hip/transfers.h"

#include <algorithm>
#include <utility>

#include "blasd/error.h"

namespace blasd::engine::hip {
namespace {

constexpr int kChannels = 8;
// Holds one chunk of an upload or a download, which is kChunkBytes at most.
constexpr size_t kStagingBytes = 2 << 20;
// The bus moves this much in about twice the time that it takes to queue a copy.
constexpr size_t kSliceBytes = 256 << 10;

}  // namespace

absl::Status Transfers::Channel::Finish(hipError_t enqueued, const char* doing) const {
  const hipError_t finished = hipStreamSynchronize(stream.get());
  return Check(enqueued != hipSuccess ? enqueued : finished, doing);
}

absl::Status Transfers::Channel::Write(std::byte* device, HostPieces host) const {
  size_t filled = 0;
  size_t queued = 0;
  const auto enqueue = [&] {
    const size_t size = filled - queued;
    return hipMemcpyAsync(std::exchange(device, device + size),
                          staging + std::exchange(queued, filled), size, hipMemcpyHostToDevice,
                          stream.get());
  };
  for (std::span<const std::byte> piece : host) {
    while (!piece.empty()) {
      if (filled == queued + kSliceBytes) {
        const hipError_t enqueued = enqueue();
        if (enqueued != hipSuccess || filled == kStagingBytes) {
          BLASD_RETURN_IF_ERROR(Finish(enqueued, "uploading"));
          filled = queued = 0;
        }
      }
      const size_t size = std::min(piece.size(), queued + kSliceBytes - filled);
      std::copy_n(piece.data(), size, staging + filled);
      filled += size;
      piece = piece.subspan(size);
    }
  }
  return Finish(enqueue(), "uploading");
}

absl::Status Transfers::Channel::Read(const std::byte* device, std::span<std::byte> host) const {
  const auto size_at = [&](size_t at) { return std::min(kSliceBytes, host.size() - at); };
  const auto enqueue = [&](size_t at) {
    if (at >= host.size()) return hipSuccess;
    return hipMemcpyAsync(staging + at % kStagingBytes, device + at, size_at(at),
                          hipMemcpyDeviceToHost, stream.get());
  };
  hipError_t enqueued = enqueue(0);
  for (size_t at = 0; at < host.size(); at += kSliceBytes) {
    BLASD_RETURN_IF_ERROR(Finish(enqueued, "downloading"));
    enqueued = enqueue(at + kSliceBytes);
    std::copy_n(staging + at % kStagingBytes, size_at(at), &host[at]);
  }
  return absl::OkStatus();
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

absl::Status Transfers::Write(std::byte* device, HostPieces host) {
  return WithChannel([&](const Channel& channel) { return channel.Write(device, host); });
}

absl::Status Transfers::Read(const std::byte* device, std::span<std::byte> host) {
  return WithChannel([&](const Channel& channel) { return channel.Read(device, host); });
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

}  // namespace blasd::engine::hip
