// An item in shared memory that one thread has to itself, and the loops over its elements.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/element.h"
#include "kernels/geometry.h"
#include "kernels/hip/device.h"
#include "kernels/hip/tile.h"
#include "kernels/number.h"

namespace blasd::kernels {

// Elements that are loaded together: a packet of them, or a single one.
template <DType kType, bool kPacket>
class ElementRun {
 public:
  using E = Element<kType>;
  using Bits = typename E::Bits;

  static constexpr int kCount = kPacket ? kPacketBytes / E::kBytes : 1;

  BLASD_DEVICE explicit ElementRun(const std::byte* address) {
    if constexpr (kPacket) {
      parts_ = BitCast<Parts>(*reinterpret_cast<const Packet*>(address));
    } else {
      parts_ = *reinterpret_cast<const Parts*>(address);
    }
  }

  BLASD_DEVICE void Store(std::byte* address) const {
    if constexpr (kPacket) {
      *reinterpret_cast<Packet*>(address) = BitCast<Packet>(parts_);
    } else {
      *reinterpret_cast<Parts*>(address) = parts_;
    }
  }

  BLASD_DEVICE Bits re_bits(int k) const { return parts_.units[k * E::kParts]; }
  BLASD_DEVICE Bits im_bits(int k) const { return E::kComplex ? parts_.units[2 * k + 1] : 0; }

  BLASD_DEVICE Complex<typename E::Real> Get(int k) const {
    return {Tile<kType>::Widen(re_bits(k)), E::kComplex ? Tile<kType>::Widen(im_bits(k)) : 0};
  }

  template <typename Wider>
  BLASD_DEVICE void Set(int k, Complex<Wider> value) {
    parts_.units[k * E::kParts] = Tile<kType>::Narrow(value.re);
    if constexpr (E::kComplex) parts_.units[2 * k + 1] = Tile<kType>::Narrow(value.im);
  }

 private:
  struct Parts {
    Bits units[kCount * E::kParts];
  };

  Parts parts_;
};

template <DType kType>
struct TinyItem {
  using E = Element<kType>;
  using Real = typename E::Real;

  BLASD_DEVICE int64_t Position(int element) const { return element; }

  // Calls `use(position, mine, theirs)` for each ElementRun of this item and of `other`, in order.
  // If `use` leaves `theirs` unread, it is not loaded. With `kStores`, `mine` is written back.
  template <bool kStores, typename Use>
  BLASD_DEVICE void ForEachRun(const TinyItem& other, Use use) const {
    if (in_packets && other.in_packets) {
      Walk<kStores, ElementRun<kType, true>>(kPacketBytes, other.start, kPacketBytes, use);
    } else {
      Walk<kStores, ElementRun<kType, false>>(inc, other.start, other.inc, use);
    }
  }

  // Calls `use(position, element, other's element)`, with each as a Complex.
  template <typename Use>
  BLASD_DEVICE void ForEachPair(const TinyItem& other, Use use) const {
    ForEachRun<false>(other, [&](int position, const auto& mine, const auto& theirs) {
      BLASD_UNROLL
      for (int k = 0; k < mine.kCount; ++k) use(position + k, mine.Get(k), theirs.Get(k));
    });
  }

  template <typename Use>
  BLASD_DEVICE void ForEachElement(Use use) const {
    ForEachPair(*this, [&](int position, Complex<Real> x, Complex<Real>) { use(position, x); });
  }

  // Sets each element to `value_of(element, other's element)`.
  template <typename ValueOf>
  BLASD_DEVICE void SetEach(const TinyItem& other, ValueOf value_of) const {
    ForEachRun<true>(other, [&](int /*position*/, auto& mine, const auto& theirs) {
      BLASD_UNROLL
      for (int k = 0; k < mine.kCount; ++k) mine.Set(k, value_of(mine.Get(k), theirs.Get(k)));
    });
  }

  BLASD_DEVICE void CopyFrom(const TinyItem& other) const {
    ForEachRun<true>(other,
                     [](int /*position*/, auto& mine, const auto& theirs) { mine = theirs; });
  }

  std::byte* start;
  int n;  // At least 1.
  int inc;
  bool in_packets;  // It is contiguous, and fills whole packets.

 private:
  template <bool kStores, typename Run, typename Use>
  BLASD_DEVICE void Walk(int step, const std::byte* other, int other_step, Use use) const {
    std::byte* address = start;
    int position = 0;
    BLASD_DO_NOT_UNROLL
    do {
      Run mine(address);
      use(position, mine, Run(other));
      if constexpr (kStores) mine.Store(address);
      address += step;
      other += other_step;
      position += Run::kCount;
    } while (position < n);
  }
};

}  // namespace blasd::kernels
