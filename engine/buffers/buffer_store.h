// One account's buffers, by handle.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "engine/account/quotas.h"
#include "engine/backend/backend.h"
#include "engine/buffers/coverage.h"
#include "engine/graph/graph.h"
#include "engine/memory/pool.h"
#include "engine/scheduler/scheduler.h"

namespace blasd::engine {

// What a new buffer holds. No client can read what another left in the pool.
enum class Content : uint8_t {
  kZeros,
  kToBeUploaded,  // Unusable until uploads have covered it.
  kOutput,        // Zeros, until one job writes it. Clients can only read it.
};

// Shared by its handles and by the work that uses it, so freeing it never disturbs that work.
struct DeviceBuffer {
  DeviceBuffer(BufferShape shape, Allocation memory, Content content);

  AccessQueue access;
  const BufferShape shape;
  const Allocation memory;
  const bool read_only;
  Coverage coverage;
};

// The buffers of one run of a plan, in the forms that its users take. All are in the graph's order.
struct Operands {
  std::vector<std::shared_ptr<DeviceBuffer>> buffers;
  std::vector<BufferId> ids;
  std::vector<Claim> claims;
  std::vector<std::byte*> addresses;
  Charge host_memory;
};

// Thread-safe. All that it allocates is charged to the account's quotas.
class BufferStore {
 public:
  BufferStore(Backend& backend, Pool& pool, Scheduler& scheduler, Quotas& quotas)
      : backend_(backend), pool_(pool), scheduler_(scheduler), quotas_(quotas) {}

  // Device memory with any content.
  absl::StatusOr<Allocation> Allocate(int64_t bytes);
  absl::StatusOr<Allocation> CopyToDevice(std::span<const std::byte> bytes);

  // A new buffer has no handle. Publish gives it one, a new one each time, and Withdraw takes back
  // a handle that was published.
  absl::StatusOr<std::shared_ptr<DeviceBuffer>> Create(BufferShape shape, Content content);
  absl::StatusOr<BufferId> Publish(std::shared_ptr<DeviceBuffer> buffer)
      ABSL_LOCKS_EXCLUDED(mutex_);
  void Withdraw(BufferId id) ABSL_LOCKS_EXCLUDED(mutex_);

  // INVALID_POINTER unless the buffer is published and, for Find, complete.
  absl::StatusOr<std::shared_ptr<DeviceBuffer>> Find(BufferId id) const ABSL_LOCKS_EXCLUDED(mutex_);
  absl::StatusOr<std::shared_ptr<DeviceBuffer>> FindWritable(BufferId id) const
      ABSL_LOCKS_EXCLUDED(mutex_);

  // A cache of prepared graphs' operands, so that a run need not look up every buffer. `key` is the
  // graph's address. Once one of the buffers is withdrawn, FindOperands gives null.
  void CacheOperands(const void* key, std::shared_ptr<const Operands> operands)
      ABSL_LOCKS_EXCLUDED(mutex_);
  std::shared_ptr<const Operands> FindOperands(const void* key) const ABSL_LOCKS_EXCLUDED(mutex_);
  void DropOperands(const void* key) ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  struct Published {
    std::shared_ptr<DeviceBuffer> buffer;
    Charge slot;
    bool cached = false;  // It may be among some cached operands.
  };

  absl::StatusOr<std::shared_ptr<DeviceBuffer>> FindAny(BufferId id) const
      ABSL_LOCKS_EXCLUDED(mutex_);

  Backend& backend_;
  Pool& pool_;
  Scheduler& scheduler_;
  Quotas& quotas_;

  mutable absl::Mutex mutex_;
  absl::flat_hash_map<BufferId, Published> buffers_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<const void*, std::shared_ptr<const Operands>> operands_
      ABSL_GUARDED_BY(mutex_);
};

// The refusal of a write to a job's large output.
absl::Status ReadOnly(BufferId id);

}  // namespace blasd::engine
