// What a block keeps in shared memory: its launch's tables, bound to this run's addresses, the
// counts of its checks, and each thread's words.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/block_tile_layout.h"
#include "kernels/geometry.h"
#include "kernels/hip/device.h"
#include "kernels/hip/gpu_table.h"
#include "kernels/hip/lane_group.h"
#include "kernels/number.h"
#include "kernels/run_table.h"
#include "kernels/step.h"

namespace blasd::kernels {

// Of a scalar or a word, the real part is `at + index * step` bytes into shared memory.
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

static_assert(sizeof(BoundStep) == kBoundStepBytes);

// Where the words are in shared memory.
struct WordLayout {
  int start;
  int item_bytes;  // From one thread's, or one item's, to the next's.
  int stride;      // In words, from one of its words to the next.

  BLASD_DEVICE int At(int word) const {
    return start + word * stride * static_cast<int>(sizeof(uint64_t));
  }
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

  bool has_query;    // The second block tile is one whole vector for all units.
  bool holds_query;  // It is loaded, too.
  WordLayout block_tile_words;
  BlockTileLayout block_tiles[2];
  BoundStep steps[kMaxSteps];
};
static_assert(sizeof(BlockState) + kMaxWordBytes <= 48 << 10);

inline constexpr int kBytesBeforeSteps = sizeof(BlockState) - sizeof(BlockState::steps);

// Where each thread has its own words.
BLASD_DEVICE WordLayout WordsOfThreads() {
  return {sizeof(BlockState), sizeof(uint64_t), kBlockThreads};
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

  // The same block, with the words of item `index`, which are side by side, in place of the
  // thread's.
  BLASD_DEVICE Block ForItem(const WordLayout& words, int index) const {
    Block block = *this;
    block.words_ = {words.start, words.item_bytes, 1};
    block.index_ = index;
    return block;
  }

  // All the threads' copies of a word, and this thread's.
  BLASD_DEVICE uint64_t* words_of_block(int word) const {
    return reinterpret_cast<uint64_t*>(memory_ + words_.At(word));
  }
  BLASD_DEVICE uint64_t* words(int word) const {
    const int at = words_.At(word) + index_ * words_.item_bytes;
    return reinterpret_cast<uint64_t*>(memory_ + at);
  }
  BLASD_DEVICE int word_stride() const { return words_.stride; }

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
    const int at = ref.at + index_ * ref.step;
    return BitCast<double>(reinterpret_cast<const uint64_t*>(memory_ + at)[further]);
  }

  BLASD_DEVICE Number Read(const BoundRef& ref, const ThreadItem& mine) const {
    if (ref.kind == Ref::Kind::kMemory) return LoadValue(AddressOf(ref, mine), ref.type);
    const bool second_word = ref.kind == Ref::Kind::kWord && ref.type == DType::kC128;
    return {ReadPlain(ref), second_word ? ReadPlain(ref, word_stride()) : ref.scalar.im};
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
  WordLayout words_ = WordsOfThreads();
  int index_ = static_cast<int>(threadIdx.x);
};

}  // namespace blasd::kernels
