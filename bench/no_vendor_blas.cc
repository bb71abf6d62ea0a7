#include "bench/vendor_peer.h"

namespace blasd::bench {

std::optional<Peer> TimeVendorBlas(const GpuTimer& /*timer*/, int /*runs*/,
                                   const VendorJob& /*job*/) {
  return Peer{"vendor BLAS", absl::UnavailableError("this build found none")};
}

}  // namespace blasd::bench
