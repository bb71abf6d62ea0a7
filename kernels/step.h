// The steps of a pass. The planner writes them, and every back end interprets them.
//
// A pass loads a tile of each operand, and runs a short list of steps over it while it is on chip.
// Numbers travel between steps in 8-byte words, of which each item has its own.
#pragma once

#include <array>
#include <cstdint>

#include "blasd/dtype.h"
#include "blasd/operation.h"
#include "kernels/dispatch.h"
#include "kernels/geometry.h"

namespace blasd::kernels {

inline constexpr int kMaxSteps = 48;
// With the steps, this stays under the 48 KiB of shared memory that a block has without asking.
inline constexpr int kMaxWordBytes = 36 << 10;
inline constexpr int kWordBytes = sizeof(uint64_t) * kBlockThreads;  // Over a whole block.
inline constexpr int kMaxWords = kMaxWordBytes / kWordBytes;
inline constexpr int kBoundStepBytes = 208;  // Of shared memory.

// Where a step finds a number, or puts one.
struct Ref {
  enum class Kind : uint8_t { kNone, kScalar, kWord, kMemory };

  Kind kind = Kind::kNone;
  DType type = DType::kF64;  // A value is f64 in one word, or c128 in two.
  uint32_t index = 0;        // Of the scalar, the word or the address slot.
  int64_t offset = 0;        // In bytes. Item b is at offset + b * stride.
  int64_t stride = 0;
};

enum class StepKind : uint8_t {
  // These work on the tile of `operand`. A paired operation takes the other tile as its x.

  // Adds the tile to the state of each of `reductions`, and counts its NaNs and such in `check`.
  kAccumulate,
  // Applies `op` with the alpha in refs[0]. If `stores`, writes the tile back.
  //
  // A write of both operands is two steps, for x and then for y, each with the two factors of its
  // RotationRow. The first changes both tiles, and each stores its own.
  kWrite,
  // Merges the partials in the tile into the state at `word`. `check` counts those it refuses.
  kMerge,

  // These work on an item's numbers.

  // Turns the state of `op` at `word` into its value. If refs[0] is set, stores its partial there.
  kFinish,
  // Applies `op` to refs, and leaves the result at `word`. `check` counts what a load refuses.
  kCompute,
  // Stores refs[0] at refs[1], and counts a NaN or such in `check`. refs[2] is a first_position.
  // Without refs[1], it only counts a zero.
  kEmit,
};

inline constexpr int32_t kNoCheck = -1;

struct StepHeader {
  StepKind kind = StepKind::kAccumulate;
  Op op = Op::kNrm2;
  uint8_t wire = 0;  // The number of `op` in graph.proto, which its partials carry.
  uint8_t operand = 0;
  uint8_t word = 0;
  bool stores = false;
  bool rewrites = false;     // An earlier step may have changed the tile.
  bool second_half = false;  // Of a write of both operands.
  bool complex_inputs = false;
  bool complex_result = false;
  bool two_words = false;       // The result is complex or extended.
  bool extended = false;        // An input or the result is extended (extended.h).
  int32_t check = kNoCheck;     // An index into RunTable::checks.
  ReductionSet reductions = 0;  // With kCheckBit if there is a check.
  std::array<uint8_t, kReductionCount> words = {};  // Where each of them keeps its state.
};

struct Step : StepHeader {
  Ref refs[3];
};

}  // namespace blasd::kernels
