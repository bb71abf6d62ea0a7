// A lane's share of a short item.
#pragma once

#include <cstdint>

#include "kernels/geometry.h"
#include "kernels/hip/block.h"
#include "kernels/hip/device.h"
#include "kernels/hip/lane_group.h"
#include "kernels/hip/magnitudes.h"
#include "kernels/hip/tile.h"

namespace blasd::kernels {

// An item past its piece's last has no elements. With `kAlone`, the share is the whole item.
template <DType kType, bool kAlone>
class ShortShare {
 public:
  BLASD_DEVICE ShortShare(const Block& block, uint32_t item, int lane)
      : block_(block), item_(item), lane_(lane), range_(block.piece(), kAlone) {}

  // It holds once the share has been opened.
  BLASD_DEVICE const TileRange<kType>& range() const { return range_; }

  // Calls `use(next)`. Each call `next(v, absent)` issues the loads of the share's next packet,
  // which is number `v`, and has `absent` for the words that are wholly past the item's end.
  template <typename Use>
  BLASD_DEVICE void Open(Use use) {
    const TiledPiece& piece = block_.piece();
    const Strides& strides = piece.strides[0];
    uintptr_t address = block_.state().bases[0] + item_ * strides.stride;
    const bool valid = item_ < static_cast<uint32_t>(piece.count);
    // Prefetching this lane's next item makes rows of 3 11% faster (H200).
    if constexpr (kAlone) Prefetch(address + strides.stride * kWaveLanes);
    if (kAlone && piece.gathers) {
      range_.SeekWhole(valid ? static_cast<int>(piece.n) : 0);
      use([&](int v, uint32_t absent) { return Gather(v, absent, address, strides.inc); });
      return;
    }
    const int first = lane_ * kRun - static_cast<int>(address % kPacketBytes) / E::kBytes;
    range_.Seek(first, valid ? static_cast<int>(piece.n) : first);
    address = address - address % kPacketBytes + static_cast<uint32_t>(lane_ * kPacketBytes);
    const auto pitch = static_cast<uint32_t>(range_.pitch() * E::kBytes);
    use([&](int v, uint32_t absent) {
      Packet packet = {absent, absent, absent, absent};
      const Packet* source = InGlobalMemory<Packet>(address);
      // A lane that is alone comes back to the same line for its next packet.
      if (v * kRun < range_.end()) packet = kAlone ? *source : LoadOnce(source);
      address += pitch;
      return packet;
    });
  }

  // Loads the share into `tile`, trimmed, and gives Magnitudes::LowerBoundOf it.
  BLASD_DEVICE uint32_t Load(ShortTile<kType>& tile) {
    constexpr uint32_t kNormal = 0x3f3f3f3f;  // In every format.
    BLASD_UNROLL
    for (int v = 0; v < kPacketsPerLane; ++v) tile.SetPacket(v, {});
    Open([&](auto next) {
      tile.SetEnd(range_);
      BLASD_UNROLL
      for (int v = 0; v < kPacketsPerLane; ++v) {
        if (tile.EndsAt(v, kPacketsPerLane)) break;
        tile.SetPacket(v, next(v, kNormal));
      }
    });
    const uint32_t lower_bound = Magnitudes<ShortTile<kType>>::LowerBoundOf(tile);
    if (range_.ragged() || range_.end() == 0) tile.Trim(range_);
    return lower_bound;
  }

  // The same share, with nothing carried over in registers.
  BLASD_DEVICE ShortShare Afresh() const { return {block_, Opaque(item_), lane_}; }
  BLASD_DEVICE const TiledPiece& piece() const { return block_.piece(); }

 private:
  using E = Element<kType>;

  static constexpr int kRun = TileRange<kType>::kRun;

  BLASD_DEVICE Packet Gather(int v, uint32_t absent, uintptr_t& address, int64_t inc) const {
    auto parts = BitCast<UnitsOf<typename E::Bits, Packet>>(Packet{absent, absent, absent, absent});
    BLASD_UNROLL
    for (int k = 0; k < kRun; ++k, address += inc) {
      BLASD_UNROLL
      for (int p = 0; p < E::kParts; ++p) {
        if (v * kRun + k >= range_.end()) continue;
        parts.units[k * E::kParts + p] = InGlobalMemory<typename E::Bits>(address)[p];
      }
    }
    return BitCast<Packet>(parts);
  }

  const Block& block_;
  uint32_t item_;
  int lane_;
  TileRange<kType> range_;
};

}  // namespace blasd::kernels
