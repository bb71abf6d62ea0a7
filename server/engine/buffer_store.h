// One tenant's buffers, by handle and by name.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "blasd/named_buffer.h"
#include "engine/backend/backend.h"
#include "engine/graph/graph.h"
#include "engine/memory/pool.h"
#include "engine/scheduler/scheduler.h"
#include "server/engine/coverage.h"
#include "server/engine/quotas.h"

namespace blasd::engine {

// What a new buffer holds. No client can read what another left in the pool.
enum class Content : uint8_t {
  kZeros,
  kAwaited,  // Unusable until uploads have covered it.
  kOutput,   // Zeros, until one job writes it. Clients can only read it.
};

// Shared by its handles and by the work that uses it, so freeing it never disturbs that work.
struct DeviceBuffer {
  DeviceBuffer(BufferShape shape, Block block, Content content);

  AccessQueue access;
  const BufferShape shape;
  const Block block;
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

// Thread-safe. All that it allocates is charged to the tenant's quotas.
class BufferStore {
 public:
  BufferStore(Backend& backend, Pool& pool, Scheduler& scheduler, Quotas& quotas)
      : backend_(backend), pool_(pool), scheduler_(scheduler), quotas_(quotas) {}

  // Device memory with any content, and a copy of `bytes` on the device.
  absl::StatusOr<Block> Allocate(int64_t bytes);
  absl::StatusOr<Block> Place(std::span<const std::byte> bytes);

  // No client can name the buffer until it is published, which gives it a new handle each time.
  absl::StatusOr<std::shared_ptr<DeviceBuffer>> Create(BufferShape shape, Content content);
  absl::StatusOr<BufferId> Publish(std::shared_ptr<DeviceBuffer> buffer)
      ABSL_LOCKS_EXCLUDED(mutex_);
  void Withdraw(BufferId id) ABSL_LOCKS_EXCLUDED(mutex_);

  // INVALID_POINTER unless the buffer is published and, for Find, complete.
  absl::StatusOr<std::shared_ptr<DeviceBuffer>> Find(BufferId id) const ABSL_LOCKS_EXCLUDED(mutex_);
  absl::StatusOr<std::shared_ptr<DeviceBuffer>> FindWritable(BufferId id) const
      ABSL_LOCKS_EXCLUDED(mutex_);

  // Gives a buffer that has no name this one, and withdraws the buffer that had it.
  absl::Status Name(BufferId id, const std::string& name, std::optional<std::vector<int64_t>> shape)
      ABSL_LOCKS_EXCLUDED(mutex_);
  absl::StatusOr<NamedBuffer> Open(const std::string& name) const ABSL_LOCKS_EXCLUDED(mutex_);
  // At most `count` of those whose names come after `name`, in order.
  std::vector<NamedBuffer> ListAfter(const std::string& name, size_t count) const
      ABSL_LOCKS_EXCLUDED(mutex_);
  absl::Status Remove(const std::string& name) ABSL_LOCKS_EXCLUDED(mutex_);
  int64_t names() const ABSL_LOCKS_EXCLUDED(mutex_);

  // Spares each run of a prepared graph, whose address is `key`, a look-up for every buffer. The
  // store lets go of operands when a buffer in them is withdrawn. Recall gives null after that.
  void Remember(const void* key, std::shared_ptr<const Operands> operands)
      ABSL_LOCKS_EXCLUDED(mutex_);
  std::shared_ptr<const Operands> Recall(const void* key) const ABSL_LOCKS_EXCLUDED(mutex_);
  void Forget(const void* key) ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  struct Published {
    std::shared_ptr<DeviceBuffer> buffer;
    Charge place;
    bool remembered = false;  // It may be among some remembered operands.
  };
  struct Named {
    NamedBuffer description;
    Charge host_memory;
  };

  absl::StatusOr<std::shared_ptr<DeviceBuffer>> FindAny(BufferId id) const
      ABSL_LOCKS_EXCLUDED(mutex_);
  void WithdrawLocked(BufferId id) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Backend& backend_;
  Pool& pool_;
  Scheduler& scheduler_;
  Quotas& quotas_;

  mutable absl::Mutex mutex_;
  absl::flat_hash_map<BufferId, Published> buffers_ ABSL_GUARDED_BY(mutex_);
  absl::btree_map<std::string, Named> names_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<const void*, std::shared_ptr<const Operands>> remembered_
      ABSL_GUARDED_BY(mutex_);
};

// The refusal of a write to a job's large output.
absl::Status ReadOnly(BufferId id);

}  // namespace blasd::engine
