// One operand's block tile, and its way between global and shared memory.
//
// Both trips are in whole packets, with neighbouring threads on neighbouring ones, however the
// items lie across them.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "kernels/block_tile_layout.h"
#include "kernels/element.h"
#include "kernels/geometry.h"
#include "kernels/hip/block.h"
#include "kernels/hip/device.h"
#include "kernels/hip/item_share.h"
#include "kernels/hip/tile.h"

namespace blasd::kernels {

// The elements in a block tile: `length` from position `begin` on, of each of `items` from
// `first_item` on.
struct TileExtent {
  int64_t first_item;
  int64_t begin;
  int items;
  int length;

  BLASD_DEVICE ThreadItem ItemAt(int index) const { return {first_item + index, true, true}; }
};

template <DType kType>
class BlockTile {
 public:
  // Lays out the operands of the bound piece, from byte `start` of shared memory on.
  static BLASD_DEVICE void Bind(BlockState& state, int start) {
    for (int operand = 0; operand < (state.params.paired ? 2 : 1); ++operand) {
      BlockTileLayout layout =
          LayOutBlockTile(state.piece, operand, E::kBytes, state.params.stores[operand]);
      layout.start = start;
      start += layout.size;
      state.block_tiles[operand] = layout;
    }
  }

  BLASD_DEVICE BlockTile(const Block& block, int operand, const TileExtent& extent)
      : block_(block),
        extent_(extent),
        operand_(operand),
        layout_(block.state().block_tiles[operand]),
        head_(static_cast<int>(Address() % kPacketBytes)) {}

  // Whether all the items are one vector.
  BLASD_DEVICE bool Repeats() const { return layout_.stride == 0; }
  BLASD_DEVICE bool HasColumns() const { return layout_.columns; }
  BLASD_DEVICE bool HasContiguousItems() const { return layout_.inc == E::kBytes; }
  // Whether the elements follow each other with nothing between them, and rows are whole.
  BLASD_DEVICE bool IsDense() const {
    return layout_.gapless && (!HasColumns() || layout_.inc == extent_.items * E::kBytes);
  }

  // Whether groups of `lanes` can take their items in packets, together with those of `other`.
  BLASD_DEVICE bool GoesInPackets(const BlockTile& other, int lanes) const {
    // Each of the elements before an item's first packet needs a lane.
    constexpr int kFewestLanes = std::max(2, kPacketBytes / E::kBytes);
    const int spare = lanes >= kFewestLanes ? E::kBytes : kPacketBytes;
    const int differences = (head_ ^ other.head_) | (layout_.stride ^ other.layout_.stride);
    // Without Opaque, each loop keeps its own copy of each part of the test.
    return Opaque((layout_.inc ^ E::kBytes) | (other.layout_.inc ^ E::kBytes) |
                  ((head_ | layout_.stride) & (spare - 1)) | (differences & (kPacketBytes - 1))) ==
           0;
  }

  // A group of several lanes may ask for an index past the last item, and gets no elements.
  BLASD_DEVICE ItemShare<kType> ShareOf(int index, const LaneGroup& group, bool in_packets) const {
    const int n = group.lanes() == 1 || index < extent_.items ? extent_.length : 0;
    return ShareAt(index * layout_.stride, n, layout_.inc, group, in_packets);
  }

  // The same, if the whole block serves one vector: the one that is repeated, or all of a dense
  // tile.
  BLASD_DEVICE bool AllGoesInPackets(const BlockTile& other) const {
    const int inc = Repeats() ? layout_.inc : E::kBytes;
    return Opaque((inc ^ E::kBytes) | (head_ ^ other.head_) | head_ % E::kBytes) == 0;
  }
  BLASD_DEVICE ItemShare<kType> ShareOfAll(bool in_packets) const {
    constexpr int kShift = std::countr_zero(unsigned{kBlockTileThreads});
    const LaneGroup block(kShift, 0);
    return Repeats() ? ShareAt(0, extent_.length, layout_.inc, block, in_packets)
                     : ShareAt(0, extent_.items * extent_.length, E::kBytes, block, in_packets);
  }

  // Moves a share on to a later item.
  BLASD_DEVICE void Skip(int items, ItemShare<kType>& share) const {
    share.start += items * layout_.stride;
  }

  // Every thread of the block must call these. After Load come AwaitCopiesToShared and a barrier.
  BLASD_DEVICE void Load() const {
    ForEachPacket([](Packet* shared, const Packet* global, int /*begin*/, int /*end*/) {
      CopyToShared(shared, global);
    });
  }

  // For lines that have no gaps in them.
  BLASD_DEVICE void Store() const {
    ForEachPacket([](const Packet* shared, Packet* global, int begin, int end) {
      if (begin <= 0 && end >= kPacketBytes) {
        *global = *shared;
        return;
      }
      constexpr int kPartBytes = sizeof(Bits);
      BLASD_UNROLL
      for (int part = 0; part < kPacketBytes / kPartBytes; ++part) {
        if (part * kPartBytes < begin || part * kPartBytes >= end) continue;
        reinterpret_cast<Bits*>(global)[part] = reinterpret_cast<const Bits*>(shared)[part];
      }
    });
  }

 private:
  using E = Element<kType>;
  using Bits = typename E::Bits;

  static constexpr int kBytesPerTurn = kBlockTileThreads * kPacketBytes;

  BLASD_DEVICE const Strides& strides() const { return block_.piece().strides[operand_]; }
  BLASD_DEVICE uintptr_t Address() const {
    return block_.state().bases[operand_] + extent_.first_item * strides().stride +
           extent_.begin * strides().inc;
  }
  BLASD_DEVICE ItemShare<kType> ShareAt(int offset, int n, int inc, const LaneGroup& group,
                                        bool in_packets) const {
    return {.memory = block_.memory(),
            .start = layout_.start + head_ + offset,
            .n = n,
            .inc = inc,
            .lane = group.lane(),
            .lanes = group.lanes(),
            .in_packets = in_packets,
            .at_once = false,
            .begin = extent_.begin};
  }
  BLASD_DEVICE Packet* Shared(int offset) const {
    const int at = layout_.start + offset;
    return reinterpret_cast<Packet*>(block_.memory() + at);
  }

  // Calls `use(shared, global, begin, end)` for the thread's packets. Their line covers bytes
  // [begin, end), counted from the packet's start.
  template <typename Use>
  BLASD_DEVICE void ForEachPacket(Use use) const {
    const uintptr_t address = Address();
    const int across_items = (extent_.items - 1) * layout_.stride;
    const int across_length = (extent_.length - 1) * layout_.inc;
    const int first = static_cast<int>(threadIdx.x) * kPacketBytes;
    if (layout_.pitch == 0) {
      const int end = head_ + across_items + across_length + E::kBytes;
      uintptr_t from = address - head_ + first;
      int offset = first;
      // Four at a time, while none can be at an end.
      if (head_ == 0) {
        BLASD_DO_NOT_UNROLL
        for (; offset + 3 * kBytesPerTurn + kPacketBytes <= end;
             offset += 4 * kBytesPerTurn, from += 4 * kBytesPerTurn) {
          BLASD_UNROLL
          for (int i = 0; i < 4 * kBytesPerTurn; i += kBytesPerTurn) {
            use(Shared(offset + i), InGlobalMemory<Packet>(from + i), 0, kPacketBytes);
          }
        }
      }
      BLASD_DO_NOT_UNROLL
      for (; offset < end; offset += kBytesPerTurn, from += kBytesPerTurn) {
        use(Shared(offset), InGlobalMemory<Packet>(from), head_ - offset, end - offset);
      }
      return;
    }
    // Each line takes as many packets as any can. One that a line does not reach is then loaded
    // for nothing, but it is within the next line's.
    const int last = (layout_.columns ? extent_.length : extent_.items) - 1;
    const int bytes = (layout_.columns ? across_items : across_length) + E::kBytes;
    const auto apart = static_cast<uint32_t>(layout_.columns ? strides().inc : strides().stride);
    const int taken = (layout_.head + bytes + kPacketBytes - 1) & -kPacketBytes;
    // The last tile of a piece may have shorter lines.
    const uint32_t reciprocal = taken == layout_.taken ? layout_.reciprocal : ReciprocalOf(taken);
    const int end = last * taken + ((head_ + last * layout_.pitch) & (kPacketBytes - 1)) + bytes;
    const auto line_at = [&](uint32_t offset) {
      return static_cast<uint32_t>(uint64_t{reciprocal} * offset >> 32);
    };
    if (layout_.head == 0 && taken == bytes) {  // The lines are whole packets.
      const int padding = layout_.pitch - taken;
      const int gap = static_cast<int>(apart) - taken;
      uintptr_t from = address + first;
      BLASD_UNROLL_TWICE
      for (int offset = first; offset < end; offset += kBytesPerTurn, from += kBytesPerTurn) {
        const auto line = static_cast<int>(line_at(offset));
        use(Shared(offset + line * padding), InGlobalMemory<Packet>(from + int64_t{line} * gap), 0,
            kPacketBytes);
      }
      return;
    }
    BLASD_DO_NOT_UNROLL
    for (int offset = first; offset < end; offset += kBytesPerTurn) {
      const uint32_t line = line_at(offset);
      const int in_line = offset - static_cast<int>(line) * taken;
      const int at = head_ + static_cast<int>(line) * layout_.pitch + in_line;
      const int head = at & (kPacketBytes - 1);
      const uintptr_t from = address + uint64_t{line} * apart + static_cast<uint32_t>(in_line);
      use(Shared(at - head), InGlobalMemory<Packet>(from & -uintptr_t{kPacketBytes}),
          head - in_line, head + bytes - in_line);
    }
  }

  const Block& block_;
  const TileExtent& extent_;
  int operand_;
  BlockTileLayout layout_;
  int head_;  // The bytes before the tile in its first packet.
};

}  // namespace blasd::kernels
