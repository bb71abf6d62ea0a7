// Answers the common questions of Magnitudes, for a share of a short f32 item, in half the
// instructions.
//
// An f32 is its own register and its square cannot overflow in f64, so one loop finds the bounds,
// the largest element and the norm. A share with a zero, a subnormal, an Inf or a NaN may be loaded
// again.
#pragma once

#include <cfloat>
#include <cmath>
#include <cstdint>

#include "kernels/geometry.h"
#include "kernels/hip/device.h"
#include "kernels/hip/short_share.h"
#include "kernels/hip/tile.h"
#include "kernels/state.h"

namespace blasd::kernels {

template <typename Share>
class F32Magnitudes {
  template <typename Ask>
  BLASD_DEVICE auto AskAgain(Ask ask) const {
    Share share = share_.Afresh();
    ShortTile<DType::kF32> tile;
    const uint32_t lower_bound = share.Load(tile);
    return ask(Magnitudes(tile, share.range(), lower_bound));
  }

 public:
  BLASD_DEVICE explicit F32Magnitudes(Share& share) : share_(share) {
    share.Open([&](auto next) { AddFrom<0>(next); });
  }

  BLASD_DEVICE bool AllNormal() const { return smallest_ >= FLT_MIN && AllFinite(); }
  BLASD_DEVICE Squares<float> SumOfSquares() const { return {{squares_}}; }

  BLASD_DEVICE ClassCounts CountClasses() const {
    return AskAgain([](const auto& magnitudes) { return magnitudes.CountClasses(); });
  }

  BLASD_DEVICE Extreme<float> FindExtreme(bool smallest) const {
    if (smallest || !AllFinite()) {
      return AskAgain([&](const auto& magnitudes) { return magnitudes.FindExtreme(smallest); });
    }
    if (share_.range().end() == 0) return {};
    const auto position = static_cast<int>(share_.range().Position(first_largest_));
    return {BitCast<uint32_t>(largest_), Greatest(position, 0)};
  }

 private:
  using R = TileRange<DType::kF32>;

  // Every load is issued on the way down, and used on the way back. Two loops that each stopped
  // early would hide from the compiler which registers are in use.
  template <int kPacket, typename Next>
  BLASD_DEVICE void AddFrom(Next next) {
    const Packet packet = next(kPacket, 0);
    if constexpr (kPacket + 1 < kPacketsPerLane) {
      if (kPacket + 1 < packets_) AddFrom<kPacket + 1>(next);
    }
    if (kPacket > 0 && kPacket < whole_packets_) {
      Add(packet, kPacket, 0, R::kElements);
    } else {
      // Otherwise the loads' tests are kept for this, packed into a register bit by bit.
      Add(packet, kPacket, share_.range().begin(), Opaque(share_.range().end()));
    }
  }

  BLASD_DEVICE void Add(const Packet& packet, int v, int begin, int end) {
    BLASD_UNROLL
    for (int k = (v + 1) * R::kRun - 1; k >= v * R::kRun; --k) {
      const bool held = R::Holds(k, begin, end);
      const float x = held ? std::fabs(BitCast<float>(packet.words[k % R::kRun])) : 0;
      if (held) smallest_ = std::fmin(smallest_, x);
      if (x >= largest_) first_largest_ = k;
      largest_ = std::fmax(largest_, x);
      squares_ = std::fma(double{x}, double{x}, squares_);
    }
  }

  // A NaN loses every comparison, and shows only in the sum.
  BLASD_DEVICE bool AllFinite() const { return squares_ < INFINITY; }

  const Share& share_;
  int packets_ = share_.piece().packets;
  int whole_packets_ = share_.piece().whole_packets;
  float smallest_ = 1;
  float largest_ = 0;
  int first_largest_ = 0;
  double squares_ = 0;
};

}  // namespace blasd::kernels
