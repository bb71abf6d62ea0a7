#include <atomic>
#include <cstring>

#include "bench/bare_device.h"
#include "bench/host_data.h"
#include "bench/timing.h"
#include "blasd/error.h"

namespace blasd::bench {
namespace {

class BareCpu final : public BareDevice {
 public:
  explicit BareCpu(int runs) : runs_(runs) {}

  absl::Status Load(std::span<const std::byte> bytes) override {
    size_ = std::ssize(bytes);
    return absl::OkStatus();
  }

  // The operand is several times any processor's cache.
  absl::Status EvictCache() const override { return absl::OkStatus(); }

  // The C library's memchr and memcpy, on every core.
  absl::StatusOr<ByteTimes> MeasureByteTimes() const override {
    const HostMemory from(size_);
    const HostMemory to(size_);
    std::memset(from.bytes().data(), 1, size_);
    const int64_t share = size_ / Cores();
    std::atomic<const void*> found;
    const auto time = [&](auto work) {
      return Median(runs_, [&]() -> absl::StatusOr<double> {
        return TimeTogether(Cores(), [&](int i) { work(i * share); }) / static_cast<double>(size_);
      });
    };
    BLASD_ASSIGN_OR_RETURN(const double read, time([&](int64_t at) {
                             found = std::memchr(&from.bytes()[at], 0, share);
                           }));
    BLASD_ASSIGN_OR_RETURN(const double copy, time([&](int64_t at) {
                             std::memcpy(&to.bytes()[at], &from.bytes()[at], share);
                           }));
    return ByteTimes{read, copy};
  }

  // The C rows are for that.
  std::optional<Peer> TimeVendor(const VendorJob& /*job*/) const override { return std::nullopt; }

 private:
  int runs_;
  int64_t size_ = 0;
};

}  // namespace

std::unique_ptr<BareDevice> OpenBareCpu(int runs) { return std::make_unique<BareCpu>(runs); }

}  // namespace blasd::bench
