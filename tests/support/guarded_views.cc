#include "tests/support/guarded_views.h"

#include <atomic>
#include <map>
#include <memory>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "client_cpp/local/direct_calls.h"
#include "tests/support/guarded_memory.h"

namespace blasd::testing {
namespace {

class GuardedViews final : public local::DirectCalls {
 public:
  using DirectCalls::DirectCalls;

  absl::StatusOr<BufferId> CreateBuffer(DType type, int64_t length,
                                        bool /*await_upload*/) const override {
    using enum GuardedMemory::Edge;
    auto memory =
        std::make_unique<GuardedMemory>(length * SizeOf(type), ++made_ % 3 == 0 ? kStart : kEnd);
    BLASD_ASSIGN_OR_RETURN(const BufferId id,
                           CreateView(type, memory->bytes(), /*read_only=*/false));
    const absl::MutexLock lock(&memory_mutex_);
    memory_[id] = std::move(memory);
    return id;
  }

  void FreeBuffer(BufferId id) const override {
    DirectCalls::FreeBuffer(id);
    const absl::MutexLock lock(&memory_mutex_);
    memory_.erase(id);
  }

 private:
  mutable std::atomic<int> made_ = 0;
  mutable absl::Mutex memory_mutex_;
  mutable std::map<BufferId, std::unique_ptr<GuardedMemory>> memory_;
};

}  // namespace

absl::StatusOr<Client> OpenClientOfGuardedViews() {
  BLASD_ASSIGN_OR_RETURN(auto shared, local::SharedEngine::Open(engine::BackendChoice::kCpu, {}));
  return Client(std::make_shared<GuardedViews>(std::move(shared)));
}

}  // namespace blasd::testing
