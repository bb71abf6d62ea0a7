// The daemon's buffers, and the moving of data in and out of them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "server/backend/backend.h"
#include "server/engine/coverage.h"
#include "server/graph/graph.h"
#include "server/memory/pool.h"
#include "server/scheduler/scheduler.h"

namespace blasd::server {

// Shared by its handle and by the work that uses it, so freeing it never disturbs that work.
struct DeviceBuffer {
  DeviceBuffer(BufferShape shape, Block block, int64_t missing);

  const BufferId id;
  const BufferShape shape;
  const Block block;
  Coverage coverage;
  AccessQueue access;
};

// Elements of a buffer as a client names them, not yet validated.
struct BufferRange {
  BufferId buffer = 0;
  int64_t offset = 0;
  std::optional<int64_t> length;  // Left out: up to the end.
};

// Gives an upload's next bytes, which stay valid until the next call. Empty at the end.
using ChunkReader = absl::FunctionRef<absl::StatusOr<std::span<const std::byte>>()>;
// Sends a download's next bytes. It may change the string, which spares it a copy.
using ChunkWriter = absl::FunctionRef<absl::Status(std::string&)>;

// Thread-safe. No client can read what another left in the pool.
class BufferStore {
 public:
  enum class Content : uint8_t {
    kZeros,
    kAwaited,      // Unusable until uploads have covered it.
    kOverwritten,  // The caller writes all of it before publishing it.
  };

  BufferStore(Backend& backend, Pool& pool, Scheduler& scheduler)
      : backend_(backend), pool_(pool), scheduler_(scheduler) {}

  // The buffer's handle means nothing until it is published.
  absl::StatusOr<std::shared_ptr<DeviceBuffer>> Create(BufferShape shape, Content content);
  void Publish(std::shared_ptr<DeviceBuffer> buffer) ABSL_LOCKS_EXCLUDED(mutex_);
  void Withdraw(BufferId id) ABSL_LOCKS_EXCLUDED(mutex_);

  // INVALID_POINTER unless the buffer is published and complete.
  absl::StatusOr<std::shared_ptr<DeviceBuffer>> Find(BufferId id) const ABSL_LOCKS_EXCLUDED(mutex_);
  int64_t size() const ABSL_LOCKS_EXCLUDED(mutex_);

  // These block until they are done, hold one chunk on the host, and take their turn among jobs.
  // An upload that fails changes nothing.
  absl::Status Upload(const BufferRange& range, ChunkReader read, Abandoned abandoned);
  absl::Status Download(const BufferRange& range, ChunkWriter write, Abandoned abandoned);

  // A copy of `bytes` on the device.
  absl::StatusOr<Block> Place(std::span<const std::byte> bytes);

 private:
  absl::StatusOr<Block> Allocate(int64_t bytes);
  absl::StatusOr<std::shared_ptr<DeviceBuffer>> FindAny(BufferId id) const
      ABSL_LOCKS_EXCLUDED(mutex_);
  absl::Status Receive(ChunkReader read, std::byte* device, int64_t bytes);

  Backend& backend_;
  Pool& pool_;
  Scheduler& scheduler_;

  mutable absl::Mutex mutex_;
  absl::flat_hash_map<BufferId, std::shared_ptr<DeviceBuffer>> buffers_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace blasd::server
