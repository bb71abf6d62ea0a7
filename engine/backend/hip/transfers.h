// Moves bytes to, from and within the device, through a fixed pool of pinned memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "engine/backend/backend.h"
#include "engine/backend/hip/runtime.h"

namespace blasd::engine::hip {

// Thread-safe. Each call blocks until its bytes have moved, and first waits for a free channel.
class Transfers {
 public:
  static absl::StatusOr<std::unique_ptr<Transfers>> Create();

  absl::Status Write(std::byte* device, HostPieces host);
  absl::Status Read(const std::byte* device, std::span<std::byte> host);
  absl::Status Copy(const std::byte* from, std::byte* to, int64_t bytes);
  absl::Status Clear(std::byte* device, int64_t bytes);

 private:
  struct Channel {
    std::byte* staging;
    OwnedStream stream;

    // Waits for the stream. `enqueued` is the result of the last call that queued work on it.
    absl::Status Finish(hipError_t enqueued, const char* doing) const;

    // The host copies one slice of the staging memory while the device copies another.
    absl::Status Write(std::byte* device, HostPieces host) const;
    absl::Status Read(const std::byte* device, std::span<std::byte> host) const;
  };

  Transfers() = default;

  absl::Status WithChannel(absl::FunctionRef<absl::Status(const Channel&)> use)
      ABSL_LOCKS_EXCLUDED(mutex_);
  bool HasFreeChannel() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return !free_.empty(); }

  PinnedBytes pinned_;
  absl::Mutex mutex_;
  std::vector<Channel> free_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace blasd::engine::hip
