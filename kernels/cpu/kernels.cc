#include "kernels/cpu/kernels.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstring>
#include <span>

#include "kernels/cpu/simd.h"
#include "kernels/cpu/tile.h"

namespace blasd::kernels::cpu {
namespace {

// Two of these fit in a 32 KiB L1 cache with room to spare.
constexpr int kTileBytes = 8 << 10;

void Raise(uint64_t& word, uint64_t value) {
  const std::atomic_ref shared(word);
  uint64_t seen = shared.load();
  while (seen < value && !shared.compare_exchange_weak(seen, value)) {
  }
}

template <DType kType>
class Worker {
 public:
  Worker(RunTable& table, int index)
      : table_(table), sweep_(table.sweep(index)), steps_(table.steps(sweep_), sweep_.steps) {}

  void Run(int64_t begin, int64_t end, bool finishing) {
    const Segment* segments = table_.segments(sweep_);
    for (int64_t unit = begin; unit < end; ++unit) {
      segment_ = &segments[FindSegment(segments, sweep_.segments, unit, finishing)];
      const int items =
          kBlockThreads >> (finishing ? segment_->finish_lane_shift : segment_->lane_shift);
      const UnitPlace place = finishing ? UnitPlace{(unit - segment_->first_finish_unit) * items, 0}
                                        : PlaceUnit(*segment_, unit, items);
      const int64_t last = std::min(place.first_item + items, segment_->count);
      for (item_ = place.first_item; item_ < last; ++item_) {
        finishing ? FinishItem() : SweepItem(place.span);
      }
    }
    FlushTallies();
  }

 private:
  using E = Element<kType>;

  int64_t batch_item() const { return segment_->first_item + item_; }

  template <typename Partial>
  static Partial ReadWords(const uint64_t* words) {
    Partial partial;
    std::memcpy(static_cast<void*>(&partial), words, sizeof(partial));
    return partial;
  }

  Number Read(const Ref& ref) const {
    if (ref.kind == Ref::Kind::kNone) return {};
    if (ref.kind != Ref::Kind::kWord) return table_.Read(ref, batch_item());
    return {BitCast<double>(words_[ref.index]),
            ref.type == DType::kC128 ? BitCast<double>(words_[ref.index + 1]) : 0};
  }

  void SetResult(const Step& step, Number number) {
    std::memcpy(&words_[step.word], &number, (step.complex_result ? 2 : 1) * sizeof(double));
  }

  void Count(const Step& step, const Census& census, int64_t first_index) {
    Tally& tally = tallies_[&step - steps_.data()];
    tally.nan += census.nan;
    tally.inf += census.inf;
    tally.zero += census.zero;
    tally.subnormal += census.subnormal;
    if (!census.nonfinite()) return;
    tally.first_inverted = std::max(tally.first_inverted,
                                    ~static_cast<uint64_t>(first_index + census.first_nonfinite));
  }

  void FlushTallies() {
    for (size_t i = 0; i < steps_.size(); ++i) {
      if (steps_[i].tally == kNoTally) continue;
      Tally& total = table_.tallies[steps_[i].tally];
      for (const auto count : {&Tally::nan, &Tally::inf, &Tally::zero, &Tally::subnormal}) {
        std::atomic_ref(total.*count) += tallies_[i].*count;
      }
      if (tallies_[i].first_inverted == 0) continue;
      Raise(total.first_inverted, tallies_[i].first_inverted);
      Raise(table_.alarm, ~static_cast<uint64_t>(sweep_.stage));
    }
  }

  void RunItemStep(const Step& step) {
    if (step.kind == StepKind::kMerge) {
      VisitPartial<E>(step.op, [&](auto total) {
        if (segment_->spans == 1) total = ReadWords<decltype(total)>(&words_[step.word]);
        for (int span = 0; segment_->spans > 1 && span < segment_->spans; ++span) {
          total.Merge(ReadWords<decltype(total)>(PartialsOf(span) + step.word));
        }
        SetResult(step, total.Result(step.op));
      });
    } else if (step.kind == StepKind::kEmit) {
      const Ref& to = step.refs[1];
      Count(step, StoreNumber(Read(step.refs[0]), table_.address(to, batch_item()), to.type),
            batch_item());
    } else if (step.op == Op::kLoad) {
      SetResult(step, LoadNumber(table_.address(step.refs[0], batch_item()), step.refs[0].type));
    } else {
      SetResult(step, Compute(step.op, step.complex_inputs, Read(step.refs[0]), Read(step.refs[1]),
                              Read(step.refs[2])));
    }
  }

  // The tile starts at `position`.
  void Measure(const Step& step, int64_t position, bool first_tile) {
    Tile<kType>& tile = tiles_[step.operand];
    if (step.tally != kNoTally) {
      Count(step, tile.TakeCensus(), segment_->first_element + item_ * segment_->n + position);
    }
    for (uint32_t bits = step.reductions & ~kCheckBit; bits != 0; bits &= bits - 1) {
      const int index = std::countr_zero(bits);
      const Op op = ReductionAt(index);
      uint64_t* words = &words_[step.words[index]];
      VisitPartial<E>(op, [&](auto partial) {
        if (!first_tile) partial = ReadWords<decltype(partial)>(words);
        tile.Reduce(op, tiles_[1 - step.operand], position, partial);
        std::memcpy(words, &partial, sizeof(partial));
      });
    }
  }

  void Write(const Step& step) {
    Tile<kType>& tile = tiles_[step.operand];
    tile.Write(step.op, Read(step.refs[0]), step.complex_inputs, tiles_[1 - step.operand]);
    if (step.stores) tile.Store();
  }

  void Load(int64_t position, int n) {
    for (int i = 0; i < (sweep_.paired ? 2 : 1); ++i) {
      const Strand& strand = segment_->strands[i];
      const int64_t offset = strand.offset + item_ * strand.stride + position * strand.inc;
      tiles_[i].Load(n == 0 ? nullptr : table_.addresses[segment_->slots[i]] + offset, strand.inc,
                     n, sweep_.loads[i]);
    }
  }

  void SweepItem(int span) {
    const int64_t span_length = (int64_t{segment_->tiles} * kLaneTileBytes / E::kBytes)
                                << segment_->lane_shift;
    const int64_t begin = std::min(span * span_length, segment_->n);
    const int64_t end = std::min(begin + span_length, segment_->n);
    const int64_t tile_length = sweep_.on_chip ? span_length : kTileBytes / E::kBytes;
    int64_t position = begin;
    do {
      Load(position, static_cast<int>(std::min(tile_length, end - position)));
      for (const Step& step : steps_.first(sweep_.tile_steps)) {
        if (step.kind == StepKind::kMeasure) {
          Measure(step, position, position == begin);
        } else if (step.kind == StepKind::kWrite) {
          Write(step);
        } else {
          RunItemStep(step);
        }
      }
      position += tile_length;
    } while (position < end);
    if (segment_->spans == 1) {
      FinishItem();
    } else {
      std::copy_n(words_.begin(), sweep_.partial_words, PartialsOf(span));
    }
  }

  uint64_t* PartialsOf(int span) const {
    return table_.partials(sweep_) + PartialIndex(sweep_, *segment_, item_, span);
  }

  void FinishItem() {
    for (const Step& step : steps_.subspan(sweep_.tile_steps)) RunItemStep(step);
  }

  RunTable& table_;
  const Sweep& sweep_;
  std::span<const Step> steps_;
  const Segment* segment_ = nullptr;
  int64_t item_ = 0;  // In its segment.
  std::array<Tile<kType>, 2> tiles_;
  std::array<uint64_t, kMaxWords> words_ = {};
  std::array<Tally, kMaxSteps> tallies_ = {};
};

void Run(RunTable& table, int index, DType type, int64_t begin, int64_t end, bool finishing) {
  VisitType(type, [&](auto tag) {
    Worker<decltype(tag)::value>(table, index).Run(begin, end, finishing);
  });
}

}  // namespace

int64_t BeginLaunch(RunTable& table, int index) {
  const Sweep& sweep = table.sweep(index);
  if (table.IsStopped(sweep)) return 0;
  if (!table.IsIdle(sweep)) return sweep.units;
  table.tallies[sweep.idle_tally].idle = 1;
  return 0;
}

void RunUnits(RunTable& table, int index, DType type, int64_t begin, int64_t end) {
  Run(table, index, type, begin, end, table.sweep(index).finish == Finish::kOnly);
}

void EndLaunch(RunTable& table, int index, DType type) {
  if (table.sweep(index).finish == Finish::kAfterwards) Run(table, index, type, 0, 1, true);
}

const char* SimdTarget() { return Simd<float>::Get().target; }

}  // namespace blasd::kernels::cpu
