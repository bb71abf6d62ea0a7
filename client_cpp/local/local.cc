#include "blasd/local.h"

#include <map>
#include <memory>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "blasd/error.h"
#include "blasd/text.h"
#include "client_cpp/local/shared_engine.h"

namespace blasd {
namespace {

// A device's engine, for as long as it has clients. Each device has a lock of its own, so that the
// CPU's clients do not wait while a GPU opens.
struct DeviceSlot {
  const engine::BackendChoice choice;
  absl::Mutex mutex;
  std::weak_ptr<local::SharedEngine> shared ABSL_GUARDED_BY(mutex);
};

// Null for an unknown device.
DeviceSlot* FindSlot(const std::string& device) {
  // Never destroyed, since another thread may open a client while the process exits.
  static const auto* const kSlots = new std::map<std::string, DeviceSlot*>{
      {"cpu", new DeviceSlot{.choice = engine::BackendChoice::kCpu}},
      {"gpu", new DeviceSlot{.choice = engine::BackendChoice::kGpu}}};
  const auto found = kSlots->find(device);
  return found != kSlots->end() ? found->second : nullptr;
}

}  // namespace

absl::StatusOr<Client> OpenLocalClient(const LocalOptions& options) {
  DeviceSlot* const slot = FindSlot(options.device);
  if (slot == nullptr) {
    return FailAt(Error::kInvalidValue, "device", " is \"", Printable(options.device),
                  "\"; it must be cpu or gpu");
  }
  const absl::MutexLock lock(&slot->mutex);
  std::shared_ptr<local::SharedEngine> shared = slot->shared.lock();
  if (shared == nullptr) {
    BLASD_ASSIGN_OR_RETURN(shared, local::SharedEngine::Open(slot->choice, {}));
    slot->shared = shared;
  }
  return local::NewClient(std::move(shared));
}

}  // namespace blasd
