#include <utility>

#include "bench/stopwatch.h"
#include "bench/vendor_peer.h"
#include "bench/yardstick.h"
#include "blasd/error.h"

namespace blasd::bench {
namespace {

class GpuYardstick final : public Yardstick {
 public:
  GpuYardstick(Stopwatch watch, int runs) : watch_(std::move(watch)), runs_(runs) {}

  absl::Status Load(std::span<const std::byte> bytes) override { return watch_.Load(bytes); }
  absl::Status EvictCache() const override { return watch_.EvictCache(); }
  absl::StatusOr<Ceilings> MeasureCeilings() const override {
    return watch_.MeasureCeilings(runs_);
  }
  std::optional<Peer> TimeVendor(const VendorJob& job) const override {
    return TimeVendorBlas(watch_, runs_, job);
  }

 private:
  Stopwatch watch_;
  int runs_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Yardstick>> OpenGpuYardstick(int runs) {
  BLASD_ASSIGN_OR_RETURN(Stopwatch watch, Stopwatch::Create());
  return std::make_unique<GpuYardstick>(std::move(watch), runs);
}

}  // namespace blasd::bench
