// What a block keeps in shared memory: its launch's tables, bound to this run's addresses, the
// counts of its checks, and each thread's words.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/geometry.h"
#include "kernels/hip/device.h"
#include "kernels/hip/gpu_table.h"
#include "kernels/hip/lane_group.h"
#include "kernels/number.h"
#include "kernels/run_table.h"
#include "kernels/step.h"

namespace blasd::kernels {

// Of a scalar or a word, the real part is `at + thread * step` bytes into shared memory.
struct PlainRef {
  int32_t at;
  int32_t step;
};

// A number that is the same for every item has become a scalar here.
struct BoundRef : PlainRef {
  Ref::Kind kind;
  DType type;
  Number scalar;
  std::byte* address;
  int64_t stride;
};

struct BoundStep {
  StepHeader header;
  bool plain;  // Whatever it reads is real and in shared memory.
  BoundRef refs[3];
  // 32 bits, since wider atomics are slow in shared memory.
  uint32_t nan;
  uint32_t inf;
  uint32_t zero;
  uint32_t subnormal;
};

// Where one operand's tiny items are in shared memory, in bytes.
struct alignas(kPacketBytes) TinyLayout {
  int32_t start;
  int32_t pitch;  // From one item to the next: their stride, and any padding.
  int32_t inc;
  int32_t in_packets;  // As in TinyItem.
  int32_t stride;
  int32_t extent;
  uint32_t reciprocal;  // Of the packets in an item that is padded, in fixed point. Else 0.
};

struct alignas(kPacketBytes) BlockState {
  LaunchParams params;
  TiledPiece piece;
  int64_t piece_end;  // The unit after its last.
  uintptr_t bases[2];
  uint64_t* states;
  GpuTable* table;
  int32_t spans_to_gather;  // In a Finish, where `piece` shows its items as whole. Else 0.
  uint32_t draw;
  bool flush;         // It is time to move the counts to the checks.
  uint32_t arrivals;  // Waves that have finished a draw.

  TinyLayout tiny[2];
  BoundStep steps[kMaxSteps];
};
static_assert(sizeof(BlockState) + kMaxWordBytes <= 48 << 10);

// The table of the run that this block's row of the grid serves.
BLASD_DEVICE GpuTable* TableOfRow(GpuTable* first) {
  const uint32_t offset = blockIdx.y * uint32_t{kTableStride};  // With 64 bits, more kernels spill.
  return reinterpret_cast<GpuTable*>(reinterpret_cast<std::byte*>(first) + offset);
}

// Which item a thread serves. A thread past the last one repeats another, and stores nothing.
struct ThreadItem {
  int64_t item;  // In its piece.
  bool valid;
  bool leads;  // It is valid, and this lane speaks for the group.
};

// One thread's view of that memory.
class Block {
 public:
  BLASD_DEVICE Block() : memory_(SharedMemory()) {}

  BLASD_DEVICE std::byte* memory() const { return memory_; }
  BLASD_DEVICE BlockState& state() const { return *reinterpret_cast<BlockState*>(memory_); }
  BLASD_DEVICE const LaunchParams& params() const { return state().params; }
  BLASD_DEVICE const TiledPiece& piece() const { return state().piece; }

  // All the threads' copies of a word, and this thread's. Its next word is kBlockThreads further
  // on.
  BLASD_DEVICE uint64_t* words_of_block(int word) const {
    return reinterpret_cast<uint64_t*>(memory_ + WordAt(word));
  }
  BLASD_DEVICE uint64_t* words(int word) const { return words_of_block(word) + thread(); }
  // Moves on to another set of the thread's words, which follows this set of `count`.
  BLASD_DEVICE void SkipWords(int count) { skipped_ += count * kBlockThreads; }
  static BLASD_DEVICE int WordAt(int word) {
    return static_cast<int>(sizeof(BlockState) + sizeof(uint64_t) * word * kBlockThreads);
  }

  BLASD_DEVICE ThreadItem ItemAt(int64_t first_item, const LaneGroup& group) const {
    const int64_t item = first_item + group.index();
    const bool valid = item < piece().count;
    return {valid ? item : first_item, valid, valid && group.lane() == 0};
  }

  BLASD_DEVICE std::byte* AddressOf(const BoundRef& ref, const ThreadItem& mine) const {
    const int64_t offset = (piece().first_item + mine.item) * ref.stride;
    return InGlobalMemory<std::byte>(reinterpret_cast<uintptr_t>(ref.address) + offset);
  }

  BLASD_DEVICE double ReadPlain(const PlainRef& ref, int further = 0) const {
    const int at = ref.at + thread() * ref.step;
    return BitCast<double>(reinterpret_cast<const uint64_t*>(memory_ + at)[further]);
  }

  BLASD_DEVICE Number Read(const BoundRef& ref, const ThreadItem& mine) const {
    if (ref.kind == Ref::Kind::kMemory) return LoadValue(AddressOf(ref, mine), ref.type);
    const bool second_word = ref.kind == Ref::Kind::kWord && ref.type == DType::kC128;
    return {ReadPlain(ref), second_word ? ReadPlain(ref, kBlockThreads) : ref.scalar.im};
  }

  // What the step reads first.
  BLASD_DEVICE Number ReadFirst(const BoundStep& step, const ThreadItem& mine) const {
    return step.plain ? Number{ReadPlain(step.refs[0]), 0} : Read(step.refs[0], mine);
  }

  // `locate` gives the index in the batch of the first non-finite element.
  template <typename Locate>
  BLASD_DEVICE void Count(BoundStep& step, const ClassCounts& classes, Locate locate) const {
    if (classes.zero != 0) atomicAdd(&step.zero, static_cast<uint32_t>(classes.zero));
    if (classes.subnormal != 0)
      atomicAdd(&step.subnormal, static_cast<uint32_t>(classes.subnormal));
    if (!classes.nonfinite()) return;
    atomicAdd(&step.nan, static_cast<uint32_t>(classes.nan));
    atomicAdd(&step.inf, static_cast<uint32_t>(classes.inf));
    Raise(CheckOf(step).first_inverted, ~static_cast<uint64_t>(locate()));
  }

  // Counts an element that a guard refuses, at `index` in its batch.
  BLASD_DEVICE void Refuse(BoundStep& step, int64_t index) const {
    Count(step, ClassCounts{.nan = 1}, [&] { return index; });
  }

  // Counts elements that each of the piece's items has, and whose positions are those in the first.
  BLASD_DEVICE void CountRepeated(const BoundStep& step, const ClassCounts& classes) const {
    const int64_t items = piece().count;
    CheckCounts& check = CheckOf(step);
    AddTo(check.nan, classes.nan * items);
    AddTo(check.inf, classes.inf * items);
    AddTo(check.zero, classes.zero * items);
    AddTo(check.subnormal, classes.subnormal * items);
    if (!classes.nonfinite()) return;
    Raise(check.first_inverted,
          ~static_cast<uint64_t>(piece().first_element + classes.first_nonfinite));
    SoundAlarm();
  }

  // Moves what the block has counted to the run's check. Other threads may go on counting.
  BLASD_DEVICE void Flush(BoundStep& step) const {
    if (step.header.check == kNoCheck) return;
    CheckCounts& check = CheckOf(step);
    Move(step.zero, check.zero);
    Move(step.subnormal, check.subnormal);
    const uint32_t nan = Move(step.nan, check.nan);
    const uint32_t inf = Move(step.inf, check.inf);
    if ((nan | inf) != 0) SoundAlarm();
  }

 private:
  using Atomic = unsigned long long;  // NOLINT(google-runtime-int): HIP's atomics take this.

  BLASD_DEVICE int thread() const { return static_cast<int>(threadIdx.x) + skipped_; }

  // Looks first, so that data full of NaNs does not queue every lane on one address.
  static BLASD_DEVICE void Raise(uint64_t& word, uint64_t value) {
    if (static_cast<volatile uint64_t&>(word) >= value) return;
    atomicMax(reinterpret_cast<Atomic*>(&word), Atomic{value});
  }

  BLASD_DEVICE CheckCounts& CheckOf(const BoundStep& step) const {
    return state().table->checks[step.header.check];
  }

  BLASD_DEVICE void SoundAlarm() const {
    Raise(state().table->alarm, ~static_cast<uint64_t>(params().stage));
  }

  static BLASD_DEVICE void AddTo(uint64_t& total, uint64_t count) {
    if (count != 0) atomicAdd(reinterpret_cast<Atomic*>(&total), Atomic{count});
  }

  static BLASD_DEVICE uint32_t Move(uint32_t& from, uint64_t& to) {
    const uint32_t count = atomicExch(&from, 0U);
    AddTo(to, count);
    return count;
  }

  std::byte* memory_;
  int skipped_ = 0;
};

}  // namespace blasd::kernels
