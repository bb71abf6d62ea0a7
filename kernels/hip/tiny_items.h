// One operand of a unit of tiny items, and its way between global and shared memory.
//
// Both trips are in whole packets, with neighbouring threads on neighbouring ones, however the
// items lie across them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/element.h"
#include "kernels/geometry.h"
#include "kernels/hip/block.h"
#include "kernels/hip/device.h"
#include "kernels/hip/tile.h"
#include "kernels/hip/tiny_item.h"
#include "kernels/tiny_layout.h"

namespace blasd::kernels {

template <DType kType>
class TinyItems {
 public:
  // Lays out the operands of the bound piece, after the words. Each unit starts as far into a
  // packet as the first does, since it has a multiple of kWaveLanes items.
  static BLASD_DEVICE void Bind(BlockState& state) {
    const TiledPiece& piece = state.piece;
    const auto n = static_cast<int>(piece.n);
    int at = Block::WordAt(state.params.words * RoundsFor(piece.items_per_unit()));
    for (int operand = 0; operand < 2; ++operand) {
      const Strides& strides = piece.strides[operand];
      const auto inc = static_cast<int>(strides.inc);
      const auto stride = static_cast<int>(strides.stride);
      const int extent = ExtentOf(strides, n, E::kBytes);
      const auto head = static_cast<int>(state.bases[operand] % kPacketBytes);
      const bool padded = head == 0 && WantsPadding(stride) && extent <= stride;
      const bool in_packets = inc == E::kBytes && (head | stride | extent) % kPacketBytes == 0;
      state.tiny[operand] = {at + head,
                             padded ? stride + kPacketBytes : stride,
                             inc,
                             in_packets ? 1 : 0,
                             stride,
                             extent,
                             padded ? (uint32_t{kPacketBytes} << kShift) / stride + 1 : 0};
      at += SharedItemsBytes(strides, n, E::kBytes, piece.items_per_unit());
    }
  }

  BLASD_DEVICE TinyItems(const Block& block, int operand)
      : block_(block),
        operand_(operand),
        layout_(block.state().tiny[operand]),
        n_(static_cast<int>(block.piece().n)) {}

  BLASD_DEVICE TinyItem<kType> operator[](int index) const {
    const int start = layout_.start + index * layout_.pitch;
    return {block_.memory() + start, n_, layout_.inc, layout_.in_packets != 0};
  }

  // These move items [first, first + count) of the piece, and every thread of the block must call
  // them. After Load come AwaitCopiesToShared and a barrier.
  BLASD_DEVICE void Load(int64_t first, int count) const {
    ForEachPacket(first, 0, EndOf(count),
                  [](Packet* shared, const Packet* global) { CopyToShared(shared, global); });
  }

  // For items with no gaps in them or between them.
  BLASD_DEVICE void Store(int64_t first, int count) const {
    const int end = EndOf(count);
    const int whole_begin = Least(head() > 0 ? kPacketBytes : 0, end);
    const int whole_end = Greatest(end & -kPacketBytes, whole_begin);
    ForEachPacket(first, whole_begin, whole_end,
                  [](const Packet* shared, Packet* global) { *global = *shared; });
    if (threadIdx.x >= kPacketBytes / sizeof(Bits)) return;
    StoreParts(first, head(), whole_begin);
    StoreParts(first, whole_end, end);
  }

 private:
  using E = Element<kType>;
  using Bits = typename E::Bits;

  static constexpr int kShift = 18;  // For TinyLayout::reciprocal.

  // Bytes are counted from the packet in which the first item starts, and without padding.
  BLASD_DEVICE int head() const { return layout_.start & (kPacketBytes - 1); }
  BLASD_DEVICE int EndOf(int count) const {
    return head() + (count - 1) * layout_.stride + layout_.extent;
  }
  template <typename T>
  BLASD_DEVICE T* Shared() const {
    return reinterpret_cast<T*>(block_.memory() + (layout_.start & -kPacketBytes));
  }
  template <typename T>
  BLASD_DEVICE T* Global(int64_t first) const {
    return InGlobalMemory<T>(block_.state().bases[operand_] + first * layout_.stride - head());
  }

  // For those that start in bytes [begin, end).
  template <typename Use>
  BLASD_DEVICE void ForEachPacket(int64_t first, int begin, int end, Use use) const {
    Packet* shared = Shared<Packet>();
    Packet* global = Global<Packet>(first);
    const uint32_t last = static_cast<uint32_t>(end + kPacketBytes - 1) / kPacketBytes;
    BLASD_DO_NOT_UNROLL
    for (uint32_t i = (begin > 0 ? 1 : 0) + threadIdx.x; i < last; i += kBlockThreads) {
      use(shared + i + (i * layout_.reciprocal >> kShift), global + i);
    }
  }

  // Less than a packet. Padded items have no such ends.
  BLASD_DEVICE void StoreParts(int64_t first, int begin, int end) const {
    const uint32_t part = static_cast<uint32_t>(begin) / sizeof(Bits) + threadIdx.x;
    if (part * sizeof(Bits) >= static_cast<uint32_t>(end)) return;
    Global<Bits>(first)[part] = Shared<Bits>()[part];
  }

  const Block& block_;
  int operand_;
  TinyLayout layout_;
  int n_;
};

}  // namespace blasd::kernels
