// A lane's share of an item that is in shared memory, and the loops over its elements.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/element.h"
#include "kernels/geometry.h"
#include "kernels/hip/device.h"
#include "kernels/hip/runs.h"
#include "kernels/number.h"

namespace blasd::kernels {

// Which runs a loop writes back.
enum class Stores : uint8_t { kNeither, kMine, kBoth };

// The lanes of a group take turns packet by packet if they can, and otherwise element by element.
// Either way a lane meets its elements in order. Positions count from the start of the block tile.
template <DType kType>
struct ItemShare {
  using E = Element<kType>;
  using Real = typename E::Real;

  // In the whole item.
  BLASD_DEVICE int64_t Position(int position) const { return begin + position; }

  // The positions from one element of a run to the next.
  BLASD_DEVICE int step() const { return in_packets ? 1 : lanes; }

  // Calls `use(position, mine, theirs)` for each run of this share and of `other`. If `use`
  // leaves `theirs` unread, it is not loaded.
  template <Stores kStores, typename Use>
  BLASD_DEVICE void ForEachRunWith(const ItemShare& other, Use use) const {
    using enum RunKind;
    if (at_once) return Visit<kStores, kWholeItem>(other, 0, use);
    constexpr int kRun = RunOf<kType, kPacket>::kCount;
    int position = lane;
    if (in_packets) {
      const int head = Head();
      if (lane < head) Visit<kStores, kSingle>(other, lane, use);
      WalkWith<kStores, kPacket, kUnaligned>(other, head + lane * kRun, use);
      position += head + ((n - head) & -kRun);
    } else if constexpr (kRun > 1) {
      position = WalkWith<kStores, kGathered, kPacket>(other, lane, use);
    }
    Walk<kStores, kSingle>(other, position, use);
  }

  // Calls `use(position, run)`.
  template <typename Use>
  BLASD_DEVICE void ForEachRun(Use use) const {
    ForEachRunWith<Stores::kNeither>(
        *this, [&](int position, const auto& run, const auto&) { use(position, run); });
  }

  // The same with one element in each run, which is slower and takes much less code.
  template <typename Use>
  BLASD_DEVICE void ForEachSingle(Use use) const {
    constexpr int kRun = RunOf<kType, RunKind::kPacket>::kCount;
    const int turn = in_packets ? kRun : 1;  // What a lane takes at a time, while there are runs.
    const int first = in_packets ? Head() : 0;
    const int in_runs = first + ((n - first) & -turn);
    int position = first + lane * turn < in_runs ? first + lane * turn : in_runs + lane;
    if (lane < first) use(lane, At(lane));
    BLASD_DO_NOT_UNROLL
    while (position < n) {
      use(position, At(position));
      if (position >= in_runs) {
        position += lanes;
      } else if (((++position - first) & (turn - 1)) == 0) {
        position += (lanes - 1) * turn;
        if (position >= in_runs) position = in_runs + lane;
      }
    }
  }

  BLASD_DEVICE RunOf<kType, RunKind::kSingle> At(int position) const {
    return Load<RunKind::kSingle>(position);
  }

  // Sets each element to `value_of(element, other's element)`.
  template <typename ValueOf>
  BLASD_DEVICE void SetEach(const ItemShare& other, ValueOf value_of) const {
    ForEachRunWith<Stores::kMine>(other, [&](int /*position*/, auto& mine, const auto& theirs) {
      mine.SetEach([&](int k) { return value_of(mine.Get(k), theirs.Get(k)); });
    });
  }

  BLASD_DEVICE void CopyFrom(const ItemShare& other) const {
    ForEachRunWith<Stores::kMine>(
        other, [](int /*position*/, auto& mine, const auto& theirs) { mine = theirs; });
  }

  BLASD_DEVICE void SwapWith(const ItemShare& other) const {
    ForEachRunWith<Stores::kBoth>(other, [](int /*position*/, auto& mine, auto& theirs) {
      const auto old = mine;
      mine = theirs;
      theirs = old;
    });
  }

  std::byte* memory;  // The block's.
  int start;          // Of the item. As a pointer, it would lose its address space in loops.
  int n;              // The item's elements in the block tile.
  int inc;            // In bytes.
  int lane;
  int lanes;
  // The item is contiguous, and fewer elements than there are lanes come before its first whole
  // packet. Two shares in one loop both have it if they start at the same place in a packet. If the
  // loop only reads, one may have it alone: the first if the second is contiguous too, or the
  // second if there is one lane.
  bool in_packets;
  // The lane has the whole item, and takes it as one run with zeros after its end. A loop over it
  // must not count elements, nor look for the least.
  bool at_once;
  int64_t begin;  // Where the block tile starts in the item.

 private:
  // The elements before the item's first whole packet.
  BLASD_DEVICE int Head() const { return Least((-start & (kPacketBytes - 1)) / E::kBytes, n); }

  template <RunKind kKind>
  BLASD_DEVICE std::byte* AddressOf(int position) const {
    constexpr bool kContiguous = kKind == RunKind::kPacket || kKind == RunKind::kUnaligned;
    const int offset = start + position * (kContiguous ? E::kBytes : inc);
    return memory + offset;
  }
  template <RunKind kKind>
  BLASD_DEVICE RunOf<kType, kKind> Load(int position) const {
    return LoadRun<kType, kKind>(AddressOf<kKind>(position), lanes * inc, n);
  }
  template <RunKind kKind>
  BLASD_DEVICE void Store(const RunOf<kType, kKind>& run, int position) const {
    StoreRun<kType, kKind>(run, AddressOf<kKind>(position), lanes * inc, n);
  }

  template <Stores kStores, RunKind kMine, RunKind kTheirs = kMine, typename Use>
  BLASD_DEVICE void Visit(const ItemShare& other, int position, Use use) const {
    auto mine = Load<kMine>(position);
    auto theirs = other.Load<kTheirs>(position);
    use(position, mine, theirs);
    if constexpr (kStores != Stores::kNeither) Store<kMine>(mine, position);
    if constexpr (kStores == Stores::kBoth) other.Store<kTheirs>(theirs, position);
  }

  // Goes on from `position` for as long as there are whole runs. Gives the position after those.
  template <Stores kStores, RunKind kMine, RunKind kTheirs = kMine, typename Use>
  BLASD_DEVICE int Walk(const ItemShare& other, int position, Use use) const {
    constexpr int kCount = RunOf<kType, kMine>::kCount;
    const int end = n - (kCount - 1) * (kMine == RunKind::kPacket ? 1 : lanes);
    BLASD_DO_NOT_UNROLL
    for (; position < end; position += kCount * lanes) {
      Visit<kStores, kMine, kTheirs>(other, position, use);
    }
    return position;
  }

  // The same, where `other` has runs of `kOtherwise` if just one of the two is in packets.
  template <Stores kStores, RunKind kMine, RunKind kOtherwise, typename Use>
  BLASD_DEVICE int WalkWith(const ItemShare& other, int position, Use use) const {
    if constexpr (kStores == Stores::kNeither) {
      if (in_packets != other.in_packets) {
        return Walk<kStores, kMine, kOtherwise>(other, position, use);
      }
    }
    return Walk<kStores, kMine>(other, position, use);
  }
};

}  // namespace blasd::kernels
