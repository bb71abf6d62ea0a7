// Runs a pass's steps over one unit, a block tile at a time.
//
// With the elements in shared memory, a lane's loops end where its item does, at any alignment. A
// lane group takes one item in each round, and a single thread works on an item's numbers. Each
// step runs on all the items before the next, and so is decoded once.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/block_tile_layout.h"
#include "kernels/geometry.h"
#include "kernels/hip/block.h"
#include "kernels/hip/block_tile.h"
#include "kernels/hip/block_tile_steps.h"
#include "kernels/hip/device.h"
#include "kernels/hip/item_steps.h"

namespace blasd::kernels {

template <DType kType>
class BlockTileRunner {
 public:
  static constexpr int kThreads = kBlockTileThreads;
  static constexpr bool kFinishesSpans = false;
  static constexpr bool kDrawsEarly = true;
  static constexpr bool kSeveral = true;  // As item_steps.h asks.

  // Shared memory holds only the steps that are used. The words follow, and then the tiles.
  static BLASD_DEVICE WordLayout LayOutWords(const LaunchParams& params) {
    return {kBytesBeforeSteps + params.steps * kBoundStepBytes,
            WordPitch(params.words) * static_cast<int>(sizeof(uint64_t)), 1};
  }

  static BLASD_DEVICE void Bind(BlockState& state) {
    state.has_query = state.params.paired && state.piece.block_tile_depth == 0 &&
                      state.piece.strides[1].stride == 0;
    state.holds_query = false;
    const WordLayout words = LayOutWords(state.params);
    const int sets = state.piece.items_per_unit() * WordSetsOf(state.piece);
    const int end = words.start + sets * words.item_bytes;
    state.block_tile_words = words;
    BlockTile<kType>::Bind(state, RoundUpToBanks(end));
  }

  static BLASD_DEVICE void Prepare(const Block& /*block*/) {}

  // Runs the unit, and gives the next. It calls `while_loading` once, before its last tile is
  // there.
  template <typename Call>
  static BLASD_DEVICE uint32_t Take(const Block& block, uint32_t unit, Call while_loading) {
    BlockTileRunner(block, unit).Run(while_loading);
    return unit + 1;
  }

  // Calls `use(block, item)` for each item whose numbers the thread works on, with a Block that has
  // that item's words. The thread has at least one.
  template <typename Use>
  BLASD_DEVICE void ForEach(Use use) const {
    const WordLayout layout = block_.state().block_tile_words;
    int index = first_index();
    BLASD_DO_NOT_UNROLL
    do {
      use(block_.ForItem(layout, index), extent_.ItemAt(index));
      index += kThreads;
    } while (index < extent_.items);
  }

  // The merge of what each wave has found in an item, whose first state is at `words`.
  template <typename State>
  BLASD_DEVICE State ReadState(const uint64_t* words) const {
    auto state = ReadWords<State>(words, 1);
    BLASD_DO_NOT_UNROLL
    for (int set = 1; set < WordSetsOf(piece()); ++set) {
      const int further = set * piece().items_per_unit() * WordPitch(params().words);
      state.Merge(ReadWords<State>(words + further, 1));
    }
    return state;
  }

 private:
  static constexpr int kBytes = Element<kType>::kBytes;

  BLASD_DEVICE BlockTileRunner(const Block& block, uint32_t unit) : block_(block), unit_(unit) {
    const UnitPlace place = PlaceUnit(piece(), unit);
    span_ = place.span;
    extent_.first_item = place.first_item;
    extent_.items = static_cast<int>(
        Least<int64_t>(piece().count - place.first_item, piece().items_per_unit()));
  }

  BLASD_DEVICE const TiledPiece& piece() const { return block_.piece(); }
  BLASD_DEVICE const LaunchParams& params() const { return block_.params(); }

  // Of the items whose numbers the thread works on. Where there are few, the waves take turns from
  // unit to unit. Otherwise one of a processor's schedulers could get all of that work.
  BLASD_DEVICE int first_index() const {
    return static_cast<int>((threadIdx.x + unit_ * kWaveLanes) % kThreads);
  }

  template <typename Call>
  BLASD_DEVICE void Run(Call while_loading) {
    int left = static_cast<int>(piece().n);  // In the span.
    extent_.begin = 0;
    if (piece().spans > 1) {
      const int64_t span_length = piece().SpanLength(kBytes);
      extent_.begin = span_ * span_length;
      left = static_cast<int>(Least(span_length, piece().n - extent_.begin));
    }
    bool first_tile = true;
    BLASD_DO_NOT_UNROLL
    do {
      extent_.length = Least(left, BlockTileLength(piece(), kBytes));
      left -= extent_.length;
      Load();
      if (left == 0) while_loading();
      AwaitCopiesToShared();
      __syncthreads();
      // The steps for an item's numbers run with those of its last tile.
      RunSteps(left > 0 || piece().spans > 1 ? params().tile_steps : params().steps, first_tile);
      Store();
      extent_.begin += extent_.length;
      first_tile = false;
    } while (left > 0);
    if (piece().spans > 1 && first_index() < extent_.items) SaveSpanStates();
  }

  // A whole query stays from unit to unit. Otherwise all blocks would queue up for its few lines.
  BLASD_DEVICE void Load() const {
    const int operands = params().paired && !block_.state().holds_query ? 2 : 1;
    BLASD_DO_NOT_UNROLL
    for (int i = 0; i < operands; ++i) {
      if (params().loads[i]) BlockTile<kType>(block_, i, extent_).Load();
    }
  }

  BLASD_DEVICE void Store() const {
    if (!params().stores[0] && !params().stores[1]) return;
    BLASD_DO_NOT_UNROLL
    for (int i = 0; i < 2; ++i) {
      if (params().stores[i]) BlockTile<kType>(block_, i, extent_).Store();
    }
    __syncthreads();
  }

  // A step on elements has a barrier on each side, since each shares out the elements and the words
  // in its own way.
  BLASD_DEVICE void RunSteps(int count, bool first_tile) const {
    BlockState& state = block_.state();
    const bool finishes =
        piece().block_tile_depth == 0 && params().one_word_results && WordSetsOf(piece()) == 1;
    const BoundStep* skipped = nullptr;
    if (state.has_query) {
      if (threadIdx.x == 0) state.holds_query = true;
      if (extent_.first_item > 0) skipped = CheckOfQuery(state);
    }
    bool after_barrier = true;
    BLASD_DO_NOT_UNROLL
    for (int i = 0; i < count; ++i) {
      BoundStep& step = state.steps[i];
      const StepKind kind = step.header.kind;
      if (&step == skipped) continue;
      if (kind <= StepKind::kWrite) {
        if (!after_barrier) __syncthreads();
        const BlockTileSteps<kType> steps(block_, step, extent_);
        if (kind == StepKind::kWrite) {
          steps.Write();
        } else {
          i += steps.Accumulate(first_tile, finishes, i == 0 && params().normalizes) - 1;
        }
        __syncthreads();
        after_barrier = true;
      } else if (kind != StepKind::kFinish || !finishes) {
        if (first_index() < extent_.items) RunItemStep<kType>(*this, step, LaneGroup(0, 0));
        after_barrier = false;
      }
    }
  }

  BLASD_DEVICE void SaveSpanStates() const {
    ForEach([&](const Block& block, const ThreadItem& mine) {
      uint64_t* states = block_.state().states + params().SpanStateIndex(piece(), mine.item, span_);
      for (int word = 0; word < params().state_words; ++word) states[word] = *block.words(word);
    });
  }

  const Block& block_;
  uint32_t unit_;
  int span_;
  TileExtent extent_;
};

}  // namespace blasd::kernels
