#include <utility>

#include "bench/bare_device.h"
#include "bench/gpu_timer.h"
#include "bench/vendor_peer.h"
#include "blasd/error.h"

namespace blasd::bench {
namespace {

class BareGpu final : public BareDevice {
 public:
  BareGpu(GpuTimer timer, int runs) : timer_(std::move(timer)), runs_(runs) {}

  absl::Status Load(std::span<const std::byte> bytes) override { return timer_.Load(bytes); }
  absl::Status EvictCache() const override { return timer_.EvictCache(); }
  absl::StatusOr<ByteTimes> MeasureByteTimes() const override {
    return timer_.MeasureByteTimes(runs_);
  }
  std::optional<Peer> TimeVendor(const VendorJob& job) const override {
    return TimeVendorBlas(timer_, runs_, job);
  }

 private:
  GpuTimer timer_;
  int runs_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<BareDevice>> OpenBareGpu(int runs) {
  BLASD_ASSIGN_OR_RETURN(GpuTimer timer, GpuTimer::Create());
  return std::make_unique<BareGpu>(std::move(timer), runs);
}

}  // namespace blasd::bench
