// A stretch of each item of a group, small enough to stay in cache.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include "kernels/cpu/lookahead.h"
#include "kernels/cpu/maps.h"
#include "kernels/cpu/matrix.h"
#include "kernels/element.h"

namespace blasd::kernels::cpu {

// Its lines follow memory, and each is an item or, with `columns`, one element of every item.
// Where the loops can work on memory as it is, the tile is that memory. Otherwise it is a dense
// copy, after which its last element is repeated for kMinLineBytes. So Padded() is always safe on
// the joined lines, and on columns, and shows only elements that are in the tile.
template <DType kType>
class Tile {
 public:
  using E = Element<kType>;
  using Bits = typename E::Bits;

  const Matrix<Bits>& parts() const { return parts_; }
  bool columns() const { return columns_; }
  int items() const { return columns_ ? memory_.elements : memory_.lines; }
  int size() const { return memory_.lines * memory_.elements; }
  // It changes whenever the content does, or where it lies.
  int64_t version() const { return version_; }

  // Unless `read`, the content is left undefined. The loops over it will fetch `next`, as
  // Lookahead::Aim says.
  void Load(const StridedMatrix& memory, const StridedMatrix& next, bool paired, bool columns,
            bool read) {
    ahead_.Aim(memory, next, paired);
    // A query is often the same for one group after another, and is never written.
    if (memory == memory_ && columns == columns_) return;
    memory_ = memory;
    columns_ = columns;
    changed_ = false;
    ++version_;
    const int width = memory.elements * E::kParts;
    own_ = {reinterpret_cast<Bits*>(memory.start), memory.line_step / int64_t{sizeof(Bits)},
            memory.lines, width, &ahead_};
    // Narrow rows can stay where they are if they join into a line, and are safe to transpose.
    const bool joins = !columns && !own_.Joined().narrow() && width * sizeof(Bits) >= kBlockBytes;
    is_copy_ = memory.step != E::kBytes || (own_.narrow() && !joins);
    if (is_copy_) {
      own_ = {Room(copy_, size() * E::kParts + kMinLineBytes / sizeof(Bits)), width, memory.lines,
              width, &ahead_};
    }
    parts_ = own_;
    if (!is_copy_ || !read || size() == 0) return;
    Move</*kToMemory=*/false>();
    Pad();
  }

  // Takes the content of `other`, which has the same shape, without moving it yet. It must be
  // settled before the other changes.
  void Borrow(const Tile& other) {
    parts_ = other.parts_;
    ++version_;
  }

  // Moves borrowed content to its place.
  void Settle() {
    if (parts_.start == own_.start) return;
    const WriteOperands<Bits> operands = Joined({parts_, parts_, own_});
    maps_.copy(operands.old, operands.to);
    Rewritten();
  }

  // Lets `write` fill the tile, from its old content and that of `x`.
  template <typename Write>
  void Rewrite(const Tile& x, Write write) {
    write(WriteOperands<Bits>{x.parts_, parts_, own_});
    Rewritten();
  }

  // The same operands as the loops like them: in one line if all allow it, and not narrow.
  static WriteOperands<Bits> Joined(const WriteOperands<Bits>& m) {
    if (!m.x.dense() || !m.old.dense() || !m.to.dense()) return m;
    return {m.x.Joined().Padded(), m.old.Joined().Padded(), m.to.Joined().Padded()};
  }

  // Writes to a tile that is not a copy reach memory without this, once it is settled.
  void Store() {
    Settle();
    if (changed_ && is_copy_ && size() > 0) Move</*kToMemory=*/true>();
  }

 private:
  void Rewritten() {
    parts_ = own_;
    changed_ = true;
    ++version_;
    if (is_copy_) Pad();
  }

  void Pad() const {
    Bits* end = own_.start + size() * E::kParts;
    Bits last[E::kParts];
    std::copy_n(end - E::kParts, E::kParts, last);
    for (size_t i = 0; i < kMinLineBytes / sizeof(Bits); ++i) end[i] = last[i % E::kParts];
  }

  // Gives the end of the `count` copies. It may write up to a cache line past that.
  static std::byte* Repeat(const std::byte* element, int count, std::byte* to) {
    std::array<Bits, E::kParts> parts;
    std::memcpy(parts.data(), element, E::kBytes);
    std::array<Bits, kBlockBytes / sizeof(Bits)> block;
    for (size_t i = 0; i < block.size(); ++i) block[i] = parts[i % E::kParts];
    std::byte* end = to + count * E::kBytes;
    for (; to < end; to += kCacheLineBytes) {
      for (int at = 0; at < kCacheLineBytes; at += kBlockBytes) {
        std::memcpy(to + at, block.data(), kBlockBytes);
      }
    }
    return end;
  }

  // Between memory and the copy.
  template <bool kToMemory>
  void Move() {
    StridedMatrix memory = memory_;
    if (memory.line_step == memory.elements * memory.step) {
      memory = {memory.start, 0, memory.step, 1, size()};
    }
    const auto across_gaps = kToMemory ? maps_.scatter : maps_.gather;
    if (across_gaps != nullptr && across_gaps(memory, own_)) return;
    Fetcher ahead(&ahead_);
    auto* copy = reinterpret_cast<std::byte*>(own_.start);
    const auto move = [&](std::byte* element, size_t bytes) {
      std::memcpy(kToMemory ? element : copy, kToMemory ? copy : element, bytes);
      copy += bytes;
    };
    for (int line = 0; line < memory.lines; ++line) {
      std::byte* element = memory.start + line * memory.line_step;
      if (memory.step == E::kBytes) {
        move(element, memory.elements * E::kBytes);
      } else if (!kToMemory && memory.step == 0) {
        copy = Repeat(element, memory.elements, copy);
      } else {
        constexpr int kPerFetch = std::min(32 / E::kBytes, 8);
        int left = memory.elements;
        for (; left >= kPerFetch; left -= kPerFetch) {
          ahead.Fetch();
          for (int i = 0; i < kPerFetch; ++i, element += memory.step) move(element, E::kBytes);
        }
        for (; left > 0; --left, element += memory.step) move(element, E::kBytes);
      }
      ahead.Fetch();
    }
  }

  const Maps<Bits, typename E::Real>& maps_ = Maps<Bits, typename E::Real>::Get(kType);
  Lookahead ahead_;
  StridedMatrix memory_;
  bool columns_ = false;
  bool is_copy_ = false;
  bool changed_ = false;
  int64_t version_ = 0;
  Matrix<Bits> own_;    // Memory, or the copy.
  Matrix<Bits> parts_;  // The same, or what it has borrowed.
  std::vector<Bits> copy_;
};

}  // namespace blasd::kernels::cpu
