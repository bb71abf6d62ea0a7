#include "bench/peer.h"

namespace blasd::bench {

absl::StatusOr<std::optional<PeerRun>> TimePeer(Stopwatch& /*watch*/,
                                                const conformance::HostArray& /*x*/,
                                                std::optional<float> /*alpha*/) {
  return std::nullopt;
}

}  // namespace blasd::bench
