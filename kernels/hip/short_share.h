// A lane's share of a short item.
#pragma once

#include <cstdint>

#include "kernels/hip/block.h"
#include "kernels/hip/device.h"
#include "kernels/hip/group.h"
#include "kernels/hip/magnitudes.h"
#include "kernels/hip/tile.h"
#include "kernels/pass.h"

namespace blasd::kernels {

// An item past its segment's last has no elements. With `kAlone`, the share is the whole item.
template <DType kType, bool kAlone>
class ShortShare {
 public:
  BLASD_DEVICE ShortShare(const Block& block, uint32_t item, int lane)
      : block_(block), item_(item), lane_(lane), reach_(block.segment(), kAlone) {}

  // It holds once the share has been opened.
  BLASD_DEVICE const Reach<kType>& reach() const { return reach_; }

  // Calls `use(next)`. Each call `next(v, absent)` issues the loads of the share's next vector,
  // which is number `v`, and has `absent` for the words that are wholly past the item's end.
  template <typename Use>
  BLASD_DEVICE void Open(Use use) {
    const Segment& segment = block_.segment();
    const Strand& strand = segment.strands[0];
    uintptr_t address = block_.state().bases[0] + item_ * strand.stride;
    const bool taken = item_ < static_cast<uint32_t>(segment.count);
    // The next round's. With so few bytes in flight, rows of 3 take 11% less time for it (H200).
    if constexpr (kAlone) Prefetch(address + strand.stride * kWaveLanes);
    if (kAlone && segment.gathers) {
      reach_.SeekWhole(taken ? static_cast<int>(segment.n) : 0);
      use([&](int v, uint32_t absent) { return Gather(v, absent, address, strand.inc); });
      return;
    }
    const int first = lane_ * kRun - static_cast<int>(address % kVectorBytes) / E::kBytes;
    reach_.Seek(first, taken ? static_cast<int>(segment.n) : first);
    address = address - address % kVectorBytes + static_cast<uint32_t>(lane_ * kVectorBytes);
    const auto pitch = static_cast<uint32_t>(reach_.pitch() * E::kBytes);
    use([&](int v, uint32_t absent) {
      Vector vector = {absent, absent, absent, absent};
      const Vector* source = InGlobalMemory<Vector>(address);
      // A lane that is alone comes back to the same line for its next vector.
      if (v * kRun < reach_.end()) vector = kAlone ? *source : LoadOnce(source);
      address += pitch;
      return vector;
    });
  }

  // Loads the share into `tile`, which the result refers to.
  BLASD_DEVICE auto Survey(ShortTile<kType>& tile) {
    using M = Magnitudes<ShortTile<kType>>;
    constexpr uint32_t kNormal = 0x3f3f3f3f;  // In every format.
    BLASD_UNROLL
    for (int v = 0; v < kVectorsPerLane; ++v) tile.SetVector(v, {});
    Open([&](auto next) {
      BLASD_UNROLL
      for (int v = 0; v < kVectorsPerLane; ++v) {
        if (tile.EndsAt(v, kVectorsPerLane)) break;
        tile.SetVector(v, next(v, kNormal));
      }
    });
    // With the zeros that Trim leaves, nearly every lane would need a census.
    const uint32_t smallest = M::BoundsOf(tile).smallest;
    if (reach_.begin() > 0 || reach_.end() < tile.elements()) tile.Trim(reach_);
    return M(tile, reach_, {smallest, M::BoundsOf(tile).largest});
  }

  // The same share, with nothing carried over in registers.
  BLASD_DEVICE ShortShare Afresh() const { return {block_, Opaque(item_), lane_}; }
  BLASD_DEVICE const Segment& segment() const { return block_.segment(); }

 private:
  using E = Element<kType>;

  static constexpr int kRun = Reach<kType>::kRun;

  BLASD_DEVICE Vector Gather(int v, uint32_t absent, uintptr_t& address, int64_t inc) const {
    auto parts = BitCast<UnitsOf<typename E::Bits, Vector>>(Vector{absent, absent, absent, absent});
    BLASD_UNROLL
    for (int k = 0; k < kRun; ++k, address += inc) {
      BLASD_UNROLL
      for (int p = 0; p < E::kParts; ++p) {
        if (v * kRun + k >= reach_.end()) continue;
        parts.units[k * E::kParts + p] = InGlobalMemory<typename E::Bits>(address)[p];
      }
    }
    return BitCast<Vector>(parts);
  }

  const Block& block_;
  uint32_t item_;
  int lane_;
  Reach<kType> reach_;
};

}  // namespace blasd::kernels
