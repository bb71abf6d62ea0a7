// A few elements in registers.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/hip/device.h"
#include "kernels/hip/tile.h"
#include "kernels/rotation.h"

namespace blasd::kernels {

// A packet is aligned as one, so that it moves with one instruction. Other elements are aligned
// only as their parts are.
template <DType kType, bool kPacket, int kLength = kPacket ? kPacketBytes / SizeOf(kType) : 1>
struct alignas(kPacket ? kPacketBytes : sizeof(typename Element<kType>::Bits)) Elements {
  using E = Element<kType>;
  using Real = typename E::Real;

  static constexpr int kCount = kLength;
  static constexpr int kParts = kCount * E::kParts;
  static constexpr bool kPairs = sizeof(typename E::Bits) == 2 && kPacket;
  static constexpr int kWords = kPairs ? kParts / 2 : kParts;

  // Two 16-bit parts if `kPairs`, or else one part. Of a 64-bit part it is the high half.
  BLASD_DEVICE uint32_t word(int index) const {
    if constexpr (kPairs) return BitCast<Packet>(*this).words[index];
    return static_cast<uint32_t>(uint64_t{bits[index]} >> (sizeof(bits[0]) == 8 ? 32 : 0));
  }

  BLASD_DEVICE Real part(int index) const {
    // The compiler would take two instructions for the high half.
    if constexpr (kPairs && kType == DType::kBf16) {
      return BitCast<float>(index % 2 == 0 ? word(index / 2) << 16 : word(index / 2) & 0xffff0000);
    }
    return Tile<kType>::Widen(bits[index]);
  }

  BLASD_DEVICE Complex<Real> Get(int element) const {
    if constexpr (E::kComplex) return {part(2 * element), part(2 * element + 1)};
    return {part(element), 0};
  }

  // Sets each element k to `value_of(k)`, a Complex, rounded once.
  template <typename ValueOf>
  BLASD_DEVICE void SetEach(ValueOf value_of) {
    if constexpr (kPairs) {
      Packet packet;
      BLASD_UNROLL
      for (int i = 0; i < kWords; ++i) {
        packet.words[i] = Tile<kType>::NarrowPair(value_of(2 * i).re, value_of(2 * i + 1).re);
      }
      *this = BitCast<Elements>(packet);
    } else {
      BLASD_UNROLL
      for (int k = 0; k < kCount; ++k) {
        const auto value = value_of(k);
        bits[k * E::kParts] = Tile<kType>::Narrow(value.re);
        if constexpr (E::kComplex) bits[2 * k + 1] = Tile<kType>::Narrow(value.im);
      }
    }
  }

  typename E::Bits bits[kParts];
};

// `kComplex` is as in RotationRow.
template <bool kComplex, DType kType, bool kPacket, int kLength>
BLASD_DEVICE void Rotate(const Rotation<typename Element<kType>::Real>& rotation,
                         Elements<kType, kPacket, kLength>& x,
                         Elements<kType, kPacket, kLength>& y) {
  const auto old_x = x;
  x.SetEach([&](int k) { return rotation.x.template Of<kComplex>(old_x.Get(k), y.Get(k)); });
  y.SetEach([&](int k) { return rotation.y.template Of<kComplex>(y.Get(k), old_x.Get(k)); });
}

}  // namespace blasd::kernels
