// What a device does without blasd: plain reads and copies, and its vendor's BLAS.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "absl/status/statusor.h"
#include "bench/report.h"
#include "blasd/dtype.h"

namespace blasd::bench {

// The seconds that one byte takes at the memory's full speed.
struct ByteTimes {
  double read = 0;
  double copy = 0;  // To read it and write it.

  // The least time in which a job can move these bytes.
  double Floor(int64_t reads, int64_t writes) const {
    return read * static_cast<double>(reads) + (copy - read) * static_cast<double>(writes);
  }
};

// nrm2 of `count` rows, with the results left on the device.
struct VendorJob {
  DType type = DType::kF32;
  int64_t n = 0;
  int64_t count = 1;
  std::optional<float> alpha;  // If set, scal comes first.
  bool iamax = false;          // Whether iamax runs too.
  double last_norm = 0;        // What the answer must be close to.
};

class BareDevice {
 public:
  virtual ~BareDevice() = default;

  // Sets the operand, which each timed run then finds afresh.
  virtual absl::Status Load(std::span<const std::byte> bytes) = 0;

  // Leaves nothing of any operand in the cache, and waits for that.
  virtual absl::Status EvictCache() const = 0;

  virtual absl::StatusOr<ByteTimes> MeasureByteTimes() const = 0;

  // Empty for a job that the library has no fair way to do.
  virtual std::optional<Peer> TimeVendor(const VendorJob& job) const = 0;
};

absl::StatusOr<std::unique_ptr<BareDevice>> OpenBareGpu(int runs);
std::unique_ptr<BareDevice> OpenBareCpu(int runs);

}  // namespace blasd::bench
