// What a block keeps in shared memory: its launch's tables, bound to this run's addresses, the
// counts of its checks, and each thread's words.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/hip/device.h"
#include "kernels/hip/group.h"
#include "kernels/number.h"
#include "kernels/pass.h"

namespace blasd::kernels {

// A number that is the same for every item has become a scalar here.
struct BoundRef {
  Ref::Kind kind;
  DType type;
  uint8_t word;
  Number scalar;
  std::byte* address;
  int64_t stride;
};

struct BoundStep {
  StepHeader header;
  BoundRef refs[3];
  uint32_t counts[4];  // As in a Tally. They are flushed before they can overflow.
};

struct BlockState {
  Sweep sweep;
  Segment segment;
  int64_t segment_end;  // The unit after its last.
  uintptr_t bases[2];
  RunTable* table;
  BoundStep steps[kMaxSteps];
};
static_assert(sizeof(BlockState) + kMaxWordBytes <= 48 << 10);

// Which item a thread serves. A thread past the last one repeats it, and stores nothing.
struct Seat {
  int64_t item;  // In its segment.
  bool taken;
};

class Block {
 public:
  // Calls `run(unit)` on every thread, for each of this block's units.
  template <typename RunUnit>
  static BLASD_DEVICE void ForEachUnit(RunTable* table, int launch, bool finishing, RunUnit run) {
    const Sweep& sweep = table->sweep(launch);
    if (blockIdx.x >= sweep.units || table->IsStopped(sweep)) return;
    if (table->IsIdle(sweep)) {
      if (blockIdx.x == 0 && threadIdx.x == 0) table->tallies[sweep.idle_tally].idle = 1;
      return;
    }
    if (static_cast<int>(threadIdx.x) < sweep.steps) BindStep(*table, sweep);
    if (threadIdx.x == blockDim.x / 2) {
      state().sweep = sweep;
      state().table = table;
    }
    // Grids are capped, so a block takes several units. Most stay in one segment.
    int64_t unit = blockIdx.x;
    do {
      if (threadIdx.x == blockDim.x - 1) BindSegment(*table, table->sweep(launch), unit, finishing);
      __syncthreads();
      const int64_t units = state().sweep.units;
      for (; unit < state().segment_end; unit += gridDim.x) run(unit);
      __syncthreads();
      if (static_cast<int>(threadIdx.x) < state().sweep.steps) FlushCounts();
      if (unit >= units) return;
    } while (true);
  }

  static BLASD_DEVICE BlockState& state() {
    HIP_DYNAMIC_SHARED(uint64_t, shared_memory)
    return *reinterpret_cast<BlockState*>(shared_memory);
  }

  // This thread's copy of a word. Its next word is stride() further on.
  static BLASD_DEVICE uint64_t* words(int word) {
    return reinterpret_cast<uint64_t*>(&state() + 1) + (word * blockDim.x + threadIdx.x);
  }
  static BLASD_DEVICE int stride() { return static_cast<int>(blockDim.x); }

  static BLASD_DEVICE Seat SeatAt(int64_t item) {
    const int64_t last = state().segment.count - 1;
    return {Least(item, last), item <= last};
  }

  static BLASD_DEVICE Number Read(const BoundRef& ref, const Seat& seat) {
    if (ref.kind == Ref::Kind::kWord) {
      return {BitCast<double>(*words(ref.word)),
              ref.type == DType::kC128 ? BitCast<double>(*words(ref.word + 1)) : 0};
    }
    if (ref.kind != Ref::Kind::kMemory) return ref.scalar;
    const auto* parts = reinterpret_cast<const double*>(AddressOf(ref, seat));
    return {parts[0], ref.type == DType::kC128 ? parts[1] : 0};
  }

  static BLASD_DEVICE void SetResult(const StepHeader& step, Number number) {
    *words(step.word) = BitCast<uint64_t>(number.re);
    if (step.complex_result) *words(step.word + 1) = BitCast<uint64_t>(number.im);
  }

  // Runs a kCompute or a kEmit. All of a group's lanes compute, so none has to wait for another.
  static BLASD_DEVICE void RunItemStep(BoundStep& step, const Seat& seat, const Group& group) {
    const StepHeader header = step.header;
    if (header.kind == StepKind::kEmit) {
      if (!seat.taken || group.lane() != 0) return;
      const BoundRef& to = step.refs[1];
      const Census census = StoreNumber(Read(step.refs[0], seat), AddressOf(to, seat), to.type);
      if (header.tally == kNoTally) return;
      Count(step, census, [&] { return state().segment.first_item + seat.item; });
    } else if (header.op == Op::kLoad) {
      SetResult(header, LoadNumber(AddressOf(step.refs[0], seat), step.refs[0].type));
    } else {
      const Number a = Read(step.refs[0], seat);
      const Number b = Read(step.refs[1], seat);
      const Number c = Read(step.refs[2], seat);
      SetResult(header, Compute(header.op, header.complex_inputs, a, b, c));
    }
  }

  // `locate` gives the index in the batch of the census's first non-finite element.
  template <typename Locate>
  static BLASD_DEVICE void Count(BoundStep& step, const Census& census, Locate locate) {
    if (census.zero != 0) atomicAdd(&step.counts[2], static_cast<uint32_t>(census.zero));
    if (census.subnormal != 0) atomicAdd(&step.counts[3], static_cast<uint32_t>(census.subnormal));
    if (!census.nonfinite()) return;
    atomicAdd(&step.counts[0], static_cast<uint32_t>(census.nan));
    atomicAdd(&step.counts[1], static_cast<uint32_t>(census.inf));
    Raise(state().table->tallies[step.header.tally].first_inverted,
          ~static_cast<uint64_t>(locate()));
  }

 private:
  using Atomic = unsigned long long;  // NOLINT(google-runtime-int): HIP's atomics take this.

  // Looks first, so that data full of NaNs does not queue every lane on one address.
  static BLASD_DEVICE void Raise(uint64_t& word, uint64_t value) {
    if (static_cast<volatile uint64_t&>(word) >= value) return;
    atomicMax(reinterpret_cast<Atomic*>(&word), Atomic{value});
  }

  static BLASD_DEVICE void AddTo(uint64_t& total, uint32_t& count) {
    if (count != 0) atomicAdd(reinterpret_cast<Atomic*>(&total), Atomic{count});
    count = 0;
  }

  static BLASD_DEVICE std::byte* AddressOf(const BoundRef& ref, const Seat& seat) {
    return ref.address + (state().segment.first_item + seat.item) * ref.stride;
  }

  static BLASD_DEVICE void BindStep(const RunTable& table, const Sweep& sweep) {
    const Step& step = table.steps(sweep)[threadIdx.x];
    BoundStep& bound = state().steps[threadIdx.x];
    bound.header = step;
    for (uint32_t& count : bound.counts) count = 0;
    for (int i = 0; i < 3; ++i) {
      const Ref& ref = step.refs[i];
      BoundRef& out = bound.refs[i];
      out = {ref.kind, ref.type, static_cast<uint8_t>(ref.index), {0, 0}, nullptr, ref.stride};
      const bool in_memory = ref.kind == Ref::Kind::kMemory;
      const bool is_destination = step.kind == StepKind::kEmit && i == 1;
      if (in_memory) out.address = table.address(ref, 0);
      if (ref.kind == Ref::Kind::kScalar || (in_memory && ref.stride == 0 && !is_destination)) {
        out.kind = Ref::Kind::kScalar;
        out.scalar = table.Read(ref, 0);
      }
    }
  }

  static BLASD_DEVICE void BindSegment(const RunTable& table, const Sweep& sweep, int64_t unit,
                                       bool finishing) {
    const Segment* segments = table.segments(sweep);
    const int index = FindSegment(segments, sweep.segments, unit, finishing);
    const Segment& segment = segments[index];
    state().segment = segment;
    state().segment_end =
        index + 1 == sweep.segments ? sweep.units : FirstUnit(segments[index + 1], finishing);
    for (int i = 0; i < 2; ++i) {
      state().bases[i] = reinterpret_cast<uintptr_t>(table.addresses[segment.slots[i]]) +
                         segment.strands[i].offset;
    }
  }

  static BLASD_DEVICE void FlushCounts() {
    BoundStep& step = state().steps[threadIdx.x];
    if (step.header.tally == kNoTally) return;
    RunTable& table = *state().table;
    Tally& tally = table.tallies[step.header.tally];
    if ((step.counts[0] | step.counts[1]) != 0) {
      Raise(table.alarm, ~static_cast<uint64_t>(state().sweep.stage));
    }
    AddTo(tally.nan, step.counts[0]);
    AddTo(tally.inf, step.counts[1]);
    AddTo(tally.zero, step.counts[2]);
    AddTo(tally.subnormal, step.counts[3]);
  }
};

}  // namespace blasd::kernels
