// The tables that describe a pass. The planner writes them, and every back end interprets them.
//
// A pass loads a tile of each operand and runs a short list of steps over it while it is on chip.
// A group of lanes serves one item; a block serves a unit, which is a few short items or one span
// of long ones. Numbers travel between steps in words, of which each thread has its own copy.
#pragma once

#include <cstddef>
#include <cstdint>

#include "blasd/dtype.h"
#include "blasd/operation.h"
#include "kernels/number.h"
#include "kernels/program.h"
#include "kernels/shared.h"
#include "kernels/write.h"

namespace blasd::kernels {

inline constexpr int kVectorBytes = 16;
inline constexpr int kBlockThreads = 256;
inline constexpr int kMaxThreads = 512;  // For an item that must stay on chip.
inline constexpr int kMaxSteps = 48;
// With the steps, this stays under the 48 KiB of shared memory that every GPU gives a block.
inline constexpr int kMaxWordBytes = 40 << 10;
inline constexpr int kMaxWords = kMaxWordBytes / sizeof(uint64_t) / kBlockThreads;

constexpr int64_t RoundUpToVector(int64_t bytes) {
  return (bytes + kVectorBytes - 1) / kVectorBytes * kVectorBytes;
}

// A lane's tile. Two operands share the registers that one would have.
constexpr int VectorsPerLane(bool paired) { return paired ? 4 : 8; }

// Where a step finds a number, or puts one.
struct Ref {
  enum class Kind : uint8_t { kNone, kScalar, kWord, kMemory };

  Kind kind = Kind::kNone;
  DType type = DType::kF64;  // Only a load and an emit reach anything but f64 and c128.
  uint32_t index = 0;        // Of the scalar, the word or the address slot.
  int64_t offset = 0;        // In bytes. Item b is at offset + b * stride.
  int64_t stride = 0;
};

enum class StepKind : uint8_t {
  // On the tile of operand `operand`. Paired operations take the other tile as their x.
  kAudit,   // Adds its census to `tally`.
  kWrite,   // Applies `op` with alpha refs[0].
  kStore,   // Writes it back, if it changed.
  kReduce,  // Accumulates `op` from `word` on, and leaves the result there.
  // On an item's numbers.
  kCompute,  // Applies `op` to refs, and leaves the result at `word`.
  kEmit,     // Stores refs[0] at refs[1], and adds its class to `tally`.
};

inline constexpr int32_t kNoTally = -1;

struct StepHeader {
  StepKind kind = StepKind::kAudit;
  Op op = Op::kNrm2;
  uint8_t operand = 0;
  uint8_t word = 0;
  bool complex_inputs = false;
  bool complex_result = false;  // It takes two words.
  int16_t tally = kNoTally;
};

struct Step : StepHeader {
  Ref refs[3];
};

// Element i of item b is `offset + b * stride + i * inc` bytes into a slot.
struct Strand {
  int64_t offset = 0;
  int64_t inc = 0;
  int64_t stride = 0;
};

// A piece of the pass's batch, and the geometry chosen for it.
struct Segment {
  Strand strands[2];
  uint32_t slots[2] = {};
  int64_t n = 0;
  int64_t count = 0;
  int64_t first_item = 0;     // In the whole batch, as is the next.
  int64_t first_element = 0;  // Counting items in order.
  int64_t first_unit = 0;     // In its launch.

  int32_t tiles = 1;  // In a span.
  int32_t spans = 1;  // In an item. With more than one, a finish launch merges them.
  int32_t first_partial = 0;
  int32_t first_finish_unit = 0;

  uint8_t lane_shift = 0;    // A group has 2^lane_shift lanes,
  uint8_t spread_shift = 0;  // which are 2^spread_shift threads apart.
  uint8_t finish_lane_shift = 0;
};
static_assert(sizeof(Segment) <= 128, "A piece may cost a job 128 bytes of scratch.");

// One launch of a pass: its pieces of one type.
struct Sweep {
  int64_t steps_offset = 0;  // In the image, as is the next.
  int64_t segments_offset = 0;
  int64_t partials_offset = 0;  // In scratch.
  int64_t units = 0;
  int32_t segments = 0;
  int32_t steps = 0;
  // The steps to run on every tile. The rest wait for an item's reductions. Where a write needs
  // one of those, each item is a single tile, and this covers all the steps.
  int32_t tile_steps = 0;
  int32_t partial_words = 0;  // The reductions' words come first.
  // A NaN or Inf found in one stage stops all later ones. Only `fail` mode has more than one.
  int32_t stage = 0;
  // If set, steps[0] is a write with one alpha, and nothing else needs the data.
  int32_t idle_tally = kNoTally;
  bool loads[2] = {};
  bool on_chip = false;
};

// What one run gives its kernels.
struct RunTable {
  const std::byte* image;
  std::byte* const* addresses;
  const Number* scalars;
  Tally* tallies;
  uint64_t alarm;  // ~stage of the first NaN or Inf, or zero.

  BLASD_SHARED const Sweep& sweep(int launch) const {
    return reinterpret_cast<const Sweep*>(image)[launch];
  }
  BLASD_SHARED const Step* steps(const Sweep& sweep) const {
    return reinterpret_cast<const Step*>(image + sweep.steps_offset);
  }
  BLASD_SHARED const Segment* segments(const Sweep& sweep) const {
    return reinterpret_cast<const Segment*>(image + sweep.segments_offset);
  }
  BLASD_SHARED uint64_t* partials(const Sweep& sweep) const {
    return reinterpret_cast<uint64_t*>(addresses[kScratchSlot] + sweep.partials_offset);
  }
  BLASD_SHARED std::byte* address(const Ref& ref, int64_t item) const {
    return addresses[ref.index] + ref.offset + item * ref.stride;
  }

  // A scalar, or a number in memory.
  BLASD_SHARED Number Read(const Ref& ref, int64_t item) const {
    if (ref.kind == Ref::Kind::kScalar) return scalars[ref.index];
    return LoadNumber(address(ref, item), ref.type);
  }

  // Neither answer can change while the sweep runs.
  BLASD_SHARED bool IsStopped(const Sweep& sweep) const {
    return sweep.stage > 0 && ~alarm < static_cast<uint64_t>(sweep.stage);
  }
  BLASD_SHARED bool IsIdle(const Sweep& sweep) const {
    if (sweep.idle_tally == kNoTally) return false;
    const Step& write = steps(sweep)[0];
    return ChangesNothing(write.op, Read(write.refs[0], 0));
  }
};

BLASD_SHARED int64_t FirstUnit(const Segment& segment, bool finishing) {
  return finishing ? segment.first_finish_unit : segment.first_unit;
}

// The last segment whose first unit is at most `unit`.
BLASD_SHARED int FindSegment(const Segment* segments, int count, int64_t unit, bool finishing) {
  int low = 0;
  for (int high = count; high - low > 1;) {
    const int middle = low + (high - low) / 2;
    if (FirstUnit(segments[middle], finishing) <= unit) {
      low = middle;
    } else {
      high = middle;
    }
  }
  return low;
}

struct UnitPlace {
  int64_t first_item;  // In its segment.
  int32_t span;
};

// Neighbouring units take neighbouring items, so that columns are read row by row.
BLASD_SHARED UnitPlace PlaceUnit(const Segment& segment, int64_t unit, int items_per_unit) {
  const int64_t local = unit - segment.first_unit;
  if (segment.spans == 1) return {local * items_per_unit, 0};
  // Items are split only while there are few units, so 32 bits are enough.
  const auto groups = (static_cast<uint32_t>(segment.count) + items_per_unit - 1) / items_per_unit;
  const uint32_t span = static_cast<uint32_t>(local) / groups;
  return {(local - int64_t{span} * groups) * items_per_unit, static_cast<int32_t>(span)};
}

// Where the words of one span of an item wait for the finish launch.
BLASD_SHARED int64_t PartialIndex(const Sweep& sweep, const Segment& segment, int64_t item,
                                  int span) {
  return (segment.first_partial + item * segment.spans + span) * sweep.partial_words;
}

}  // namespace blasd::kernels
