#include "client_cpp/local/devices.h"

#include <pthread.h>

#include <array>
#include <cstdlib>
#include <optional>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "absl/synchronization/mutex.h"
#include "blasd/error.h"
#include "blasd/text.h"
#include "engine/memory/size.h"

namespace blasd::local {
namespace {

constexpr int kMaxGpus = 128;

// Each device has a lock of its own, so that the CPU's clients do not wait while a GPU opens.
struct DeviceSlot {
  absl::Mutex mutex;
  std::weak_ptr<SharedEngine> shared ABSL_GUARDED_BY(mutex);
};

struct DeviceSlots {
  DeviceSlot cpu;
  std::array<DeviceSlot, kMaxGpus> gpus;
};

// They are never destroyed, since another thread may open a client while the process exits. A child
// gets new ones, since another thread may have held a lock at the fork.
DeviceSlots& Slots() {
  static DeviceSlots* slots = nullptr;
  [[maybe_unused]] static const int kRegistered = [] {
    slots = new DeviceSlots;
    return pthread_atfork(nullptr, nullptr, [] { slots = new DeviceSlots; });
  }();
  return *slots;
}

absl::StatusOr<std::optional<int64_t>> MemoryLimit() {
  const char* text = std::getenv("BLASD_MEMORY");
  if (text == nullptr || *text == '\0') return std::nullopt;
  if (const std::optional<int64_t> bytes = engine::ParseSize(text)) return bytes;
  return Fail(Error::kInvalidValue, "$BLASD_MEMORY is \"", Printable(text),
              "\"; it must be a whole, positive size such as 1536MiB");
}

absl::StatusOr<std::shared_ptr<SharedEngine>> FindOrOpen(DeviceSlot& slot,
                                                         const engine::BackendOptions& backend) {
  const absl::MutexLock lock(&slot.mutex);
  std::shared_ptr<SharedEngine> shared = slot.shared.lock();
  if (shared != nullptr) return shared;
  BLASD_ASSIGN_OR_RETURN(const std::optional<int64_t> limit, MemoryLimit());
  BLASD_ASSIGN_OR_RETURN(shared, SharedEngine::Open(backend, {.memory_limit = limit}));
  slot.shared = shared;
  return shared;
}

// The N of "gpu:N".
std::optional<int> GpuNamed(absl::string_view device) {
  int index = 0;
  if (device == "gpu") return index;
  if (!absl::ConsumePrefix(&device, "gpu:") || !absl::SimpleAtoi(device, &index) || index < 0 ||
      index >= kMaxGpus) {
    return std::nullopt;
  }
  return index;
}

}  // namespace

absl::StatusOr<std::shared_ptr<SharedEngine>> EngineFor(const std::string& device) {
  using enum engine::BackendChoice;
  if (device == "auto") return EngineFor(engine::AutoTakesGpu() ? "gpu" : "cpu");
  if (device == "cpu") return FindOrOpen(Slots().cpu, {.choice = kCpu});
  if (const std::optional<int> index = GpuNamed(device)) {
    return FindOrOpen(Slots().gpus[*index], {.choice = kGpu, .device = *index});
  }
  return FailAt(Error::kInvalidValue, "device", " is \"", Printable(device),
                "\"; it must be cpu or gpu, gpu:N for one of several, or auto");
}

}  // namespace blasd::local
