// The tables that describe a pass. The planner writes them, and every back end interprets them.
//
// A pass loads a tile of each operand and runs a short list of steps over it while it is on chip.
// A group of lanes serves one item; a block serves a unit, which is a few short items or one span
// of long ones. Numbers travel between steps in words, of which each thread has its own copy.
#pragma once

#include <array>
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
// The lanes that every GPU runs in step, and that can exchange registers. AMD's waves may be wider.
inline constexpr int kWaveLanes = 32;
inline constexpr int kBlockThreads = 256;
inline constexpr int kMaxSteps = 48;
// With the steps, this stays under the 48 KiB of shared memory that every GPU gives a block.
inline constexpr int kMaxWordBytes = 36 << 10;
inline constexpr int kMaxWords = kMaxWordBytes / sizeof(uint64_t) / kBlockThreads;

// The most that a block takes on at a time.
inline constexpr int64_t kMaxTicketElements = 1 << 25;

constexpr int64_t RoundUpToVector(int64_t bytes) {
  return (bytes + kVectorBytes - 1) / kVectorBytes * kVectorBytes;
}

// A lane's tile of one operand.
inline constexpr int kVectorsPerLane = 8;
inline constexpr int kLaneTileBytes = kVectorsPerLane * kVectorBytes;

// Whether a vector of this type that every item is multiplied with may be kept as a query.
constexpr bool CanBeQuery(DType type) { return !IsWide(type) && !IsComplex(type); }

// The vectors that such a query is cut into. The last holds only zeros.
constexpr int64_t QueryRuns(DType type, int64_t n) {
  return RoundUpToVector(n * SizeOf(type)) / kVectorBytes + 1;
}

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
  // On the tile of `operand`. Paired operations take the other tile as their x.
  kMeasure,  // Adds its census to `tally`, and adds it to each of `reductions`.
  kWrite,    // Applies `op` with alpha refs[0], and if `stores`, writes the tile back.
  // On an item's numbers.
  kMerge,    // Turns the partial results of `op` at `word` into its value there.
  kCompute,  // Applies `op` to refs, and leaves the result at `word`.
  kEmit,     // Stores refs[0] at refs[1], and adds its class to `tally`.
};

inline constexpr int32_t kNoTally = -1;
inline constexpr int kReductionCount =
    static_cast<int>(Op::kDotc) - static_cast<int>(Op::kNrm2) + 1;

constexpr int ReductionIndex(Op op) { return static_cast<int>(op) - static_cast<int>(Op::kNrm2); }

constexpr Op ReductionAt(int index) { return static_cast<Op>(static_cast<int>(Op::kNrm2) + index); }

// A set of reductions, and of the check.
template <typename... Ops>
constexpr uint32_t BitsOf(Ops... ops) {
  return ((1U << ReductionIndex(ops)) | ...);
}
inline constexpr uint32_t kCheckBit = 1U << kReductionCount;

struct StepHeader {
  StepKind kind = StepKind::kMeasure;
  Op op = Op::kNrm2;
  uint8_t operand = 0;
  uint8_t word = 0;
  bool stores = false;
  bool rewrites = false;  // An earlier step may have changed the tile.
  bool complex_inputs = false;
  bool complex_result = false;  // It takes two words.
  int32_t tally = kNoTally;
  uint32_t reductions = 0;
  std::array<uint8_t, kReductionCount> words = {};  // Where each of them accumulates.
};

struct Step : StepHeader {
  Ref refs[3];
};

// Element i of item b is `offset + b * stride + i * inc` bytes into a slot.
struct Strand {
  int64_t offset = 0;
  int64_t inc = 0;
  int64_t stride = 0;

  bool operator==(const Strand&) const = default;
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
  int32_t spans = 1;  // In an item. More than one need a Finish.
  // A piece's last stretch can be a segment of its own, with shorter spans. They count from this.
  int32_t first_span = 0;
  int32_t first_partial = 0;
  int32_t first_finish_unit = 0;

  uint8_t lane_shift = 0;    // A group has 2^lane_shift lanes,
  uint8_t spread_shift = 0;  // which are 2^spread_shift threads apart.
  uint8_t wave_shift = 0;    // Each 2^wave_shift of them take a contiguous stretch of the span.
  uint8_t finish_lane_shift = 0;
  uint8_t vectors = 0;        // Of a lane's tile that a short item can reach,
  uint8_t whole_vectors = 0;  // and that every lane has before the item ends.
  bool gathers = false;       // A lane has a short item to itself, and loads it element by element.

  bool operator==(const Segment&) const = default;
};
static_assert(sizeof(Segment) <= 128, "A piece may cost a job 128 bytes of scratch.");

inline constexpr int32_t kNoQuery = -1;

// Where the spans of split items are merged, and the steps that wait for them run.
enum class Finish : uint8_t {
  kNotHere,
  kOnly,        // That is all that this launch does.
  kAfterwards,  // It is a single unit, which is not worth a launch. The last block to end runs it.
};

// One launch of a pass: its pieces of one type.
struct Sweep {
  int64_t steps_offset = 0;  // In the image, as is the next.
  int64_t segments_offset = 0;
  int64_t partials_offset = 0;  // In scratch.
  int64_t units = 0;
  int32_t units_per_ticket = 1;  // What a block takes at a time: a power of two.
  int32_t segments = 0;
  int32_t steps = 0;
  // The steps to run on every tile. The rest wait for an item's reductions. Where a write needs
  // one of those, each item is a single tile, and this covers all the steps.
  int32_t tile_steps = 0;
  int32_t merges = 0;         // Of the rest, which start with them.
  int32_t partial_words = 0;  // The reductions' words come first.
  // A NaN or Inf found in one stage stops all later ones. Only `fail` mode has more than one.
  int32_t stage = 0;
  // If set, steps[0] is a write with one alpha, and nothing else needs the data.
  int32_t idle_tally = kNoTally;
  // If set, operand 1 is one vector for all the items, and the pass only reads. A GPU block
  // keeps that query from this word on.
  int32_t query_word = kNoQuery;
  Finish finish = Finish::kNotHere;
  bool paired = false;
  bool loads[2] = {};
  bool on_chip = false;
};

// How far a launch on a GPU has come.
struct Progress {
  uint32_t tickets;
  uint32_t blocks_ended;
};

struct RunTable;

// How a GPU run's table travels. Its bytes up to `in_end` go to the device, and those from
// `out_begin` to `out_end` come back.
struct Route {
  RunTable* on_host;
  RunTable* on_device;
  int32_t in_end;
  int32_t out_begin;
  int32_t out_end;
  uint32_t delivered;  // Set in the host's copy, if a kernel brought them, once they are all there.
};

// On a GPU, runs that share a launch each have a row of its grid, and tables this far apart.
inline constexpr int64_t kTableStride = 64 << 10;

// What one run gives its kernels. On a GPU, a zeroed Progress for each launch follows it.
struct RunTable {
  const std::byte* image;  // Null in a row that has no run.
  std::byte* const* addresses;
  const Number* scalars;
  Tally* tallies;
  uint64_t alarm;  // ~stage of the first NaN or Inf, or zero.
  Route route;

  BLASD_SHARED Progress& progress(int launch) {
    return reinterpret_cast<Progress*>(this + 1)[launch];
  }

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

  // A scalar, or an item of a value in memory.
  BLASD_SHARED Number Read(const Ref& ref, int64_t item) const {
    if (ref.kind == Ref::Kind::kScalar) return scalars[ref.index];
    return LoadValue(address(ref, item), ref.type);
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
  return {(local - int64_t{span} * groups) * items_per_unit,
          static_cast<int32_t>(span) + segment.first_span};
}

// Where the words of one span of an item wait for the Finish.
BLASD_SHARED int64_t PartialIndex(const Sweep& sweep, const Segment& segment, int64_t item,
                                  int span) {
  return (segment.first_partial + item * segment.spans + span) * sweep.partial_words;
}

}  // namespace blasd::kernels
