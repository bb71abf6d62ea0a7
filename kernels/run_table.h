// What a kernel is given: the parameters of its launch, and the addresses and scalars of its run.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/geometry.h"
#include "kernels/number.h"
#include "kernels/program.h"
#include "kernels/shared.h"
#include "kernels/step.h"
#include "kernels/write.h"

namespace blasd::kernels {

inline constexpr int32_t kNoQuery = -1;
inline constexpr int kNormalizingSteps = 4;

// Where the spans of split items are merged, and the steps that wait for them run.
enum class Finish : uint8_t {
  kNotHere,
  kOnly,        // That is all that this launch does.
  kAfterwards,  // It is a single unit, which is not worth a launch. The last block to end runs it.
};

// One launch of a pass, over the pass's pieces of one type.
struct LaunchParams {
  int64_t steps_offset = 0;   // In the image.
  int64_t pieces_offset = 0;  // In the image.
  int64_t states_offset = 0;  // In scratch, where the states of spans wait for the Finish.
  int64_t units = 0;
  int32_t units_per_draw = 1;  // What a block takes at a time: a power of two.
  int32_t pieces = 0;
  int32_t steps = 0;
  // The steps to run on every tile. The rest wait for an item's reductions. Where a write needs
  // one of those, each item is a single tile, and this covers all the steps.
  int32_t tile_steps = 0;
  int32_t finishes = 0;     // The kFinish steps, which follow the tile steps.
  int32_t state_words = 0;  // The first words, which hold the states of the reductions.
  int32_t words = 0;        // All that an item needs.
  // A check that fails in one stage stops all later stages.
  int32_t stage = 0;
  // If set, steps[0] is a write with one alpha, and the launch does nothing if that changes
  // nothing. It says so in this check.
  int32_t idle_check = kNoCheck;
  // If set, operand 1 is a query, which a GPU block keeps from this word on.
  int32_t query_word = kNoQuery;
  Finish finish = Finish::kNotHere;
  bool paired = false;
  bool loads[2] = {};  // Whether each operand's old content is needed.
  bool stores[2] = {};
  // No kFinish step stores a partial or a second word.
  bool one_word_results = false;
  // The first kNormalizingSteps take each item's norm, finish it, divide a scalar by it with
  // divide_or, and scale the item by that. Those numbers are extended just if the data is 64-bit.
  bool normalizes = false;
  bool on_chip = false;       // Each item is held whole between a reduction and a write.
  bool merges = false;        // The elements are partials, and steps[0] is a kMerge.
  bool reproducible = false;  // Its sums are binned, and its partials are ReproduciblePartials.

  // The first word of the states of one span of an item.
  BLASD_SHARED int64_t SpanStateIndex(const TiledPiece& piece, int64_t item, int span) const {
    return (piece.first_state + item * piece.spans + span) * state_words;
  }

  // Where an item starts if the batch's items are laid end to end. The positions in a merge's own
  // result count from the start of the whole vector already.
  BLASD_SHARED int64_t StartOfPartial(const TiledPiece& piece, int64_t item) const {
    return merges ? 0 : piece.first_element + item * piece.n;
  }
};

struct RunTable {
  const std::byte* image;
  std::byte* const* addresses;
  const Number* scalars;
  CheckCounts* checks;
  uint64_t alarm;  // ~stage of the first check that failed, or zero.

  BLASD_SHARED const LaunchParams& params(int launch) const {
    return reinterpret_cast<const LaunchParams*>(image)[launch];
  }
  BLASD_SHARED const Step* steps(const LaunchParams& params) const {
    return reinterpret_cast<const Step*>(image + params.steps_offset);
  }
  BLASD_SHARED const TiledPiece* pieces(const LaunchParams& params) const {
    return reinterpret_cast<const TiledPiece*>(image + params.pieces_offset);
  }
  BLASD_SHARED uint64_t* states(const LaunchParams& params) const {
    return reinterpret_cast<uint64_t*>(addresses[kScratchSlot] + params.states_offset);
  }
  BLASD_SHARED std::byte* address(const Ref& ref, int64_t item) const {
    return addresses[ref.index] + ref.offset + item * ref.stride;
  }

  // A scalar, or an item of a value in memory.
  BLASD_SHARED Number Read(const Ref& ref, int64_t item) const {
    if (ref.kind == Ref::Kind::kScalar) return scalars[ref.index];
    return LoadValue(address(ref, item), ref.type);
  }

  // Neither answer can change while the launch runs.
  BLASD_SHARED bool IsStopped(const LaunchParams& params) const {
    return params.stage > 0 && ~alarm < static_cast<uint64_t>(params.stage);
  }
  BLASD_SHARED bool IsIdle(const LaunchParams& params) const {
    if (params.idle_check == kNoCheck) return false;
    const Step& write = steps(params)[0];
    return ChangesNothing(write.op, Read(write.refs[0], 0));
  }
};

}  // namespace blasd::kernels
