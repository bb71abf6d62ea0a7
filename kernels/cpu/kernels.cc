#include "kernels/cpu/kernels.h"

#include <algorithm>
#include <array>
#include <atomic>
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
  Worker(RunTable& table, int index, const Launch& launch)
      : table_(table),
        sweep_(table.sweep(index)),
        steps_(table.steps(sweep_), sweep_.steps),
        launch_(launch) {}

  void Run(int64_t begin, int64_t end) {
    const bool finishing = launch_.kind == KernelKind::kFinish;
    const Segment* segments = table_.segments(sweep_);
    for (int64_t unit = begin; unit < end; ++unit) {
      segment_ = &segments[FindSegment(segments, sweep_.segments, unit, finishing)];
      const int items = static_cast<int>(launch_.threads) >>
                        (finishing ? segment_->finish_lane_shift : segment_->lane_shift);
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
    const Number a = Read(step.refs[0]);
    if (step.kind == StepKind::kEmit) {
      const Ref& to = step.refs[1];
      Count(step, StoreNumber(a, table_.address(to, batch_item()), to.type), batch_item());
    } else if (step.op == Op::kLoad) {
      SetResult(step, a);
    } else {
      SetResult(step,
                Compute(step.op, step.complex_inputs, a, Read(step.refs[1]), Read(step.refs[2])));
    }
  }

  // The tile starts at `position`. Only after an item's last is a reduction `complete`.
  void RunStep(const Step& step, int64_t position, bool first_tile, bool complete) {
    Tile<kType>& tile = tiles_[step.operand];
    const Tile<kType>& other = tiles_[1 - step.operand];
    switch (step.kind) {
      case StepKind::kAudit:
        return Count(step, tile.TakeCensus(),
                     segment_->first_element + item_ * segment_->n + position);
      case StepKind::kWrite:
        return tile.Write(step.op, Read(step.refs[0]), step.complex_inputs, other);
      case StepKind::kStore:
        return tile.Store();
      case StepKind::kReduce:
        return VisitPartial<E>(step.op, [&](auto partial) {
          if (!first_tile) partial = ReadWords<decltype(partial)>(&words_[step.word]);
          tile.Reduce(step.op, other, position, partial);
          std::memcpy(&words_[step.word], &partial, sizeof(partial));
          if (complete) SetResult(step, partial.Result(step.op));
        });
      default:
        return RunItemStep(step);
    }
  }

  void SweepItem(int span) {
    const bool paired = launch_.kind == KernelKind::kPairedSweep;
    const int64_t span_length =
        (int64_t{segment_->tiles} * VectorsPerLane(paired) * kVectorBytes / E::kBytes)
        << segment_->lane_shift;
    const int64_t begin = std::min(span * span_length, segment_->n);
    const int64_t end = std::min(begin + span_length, segment_->n);
    const int64_t tile_length = sweep_.on_chip ? span_length : kTileBytes / E::kBytes;
    int64_t position = begin;
    do {
      const auto n = static_cast<int>(std::min(tile_length, end - position));
      for (int i = 0; i < (paired ? 2 : 1); ++i) {
        const Strand& strand = segment_->strands[i];
        const int64_t offset = strand.offset + item_ * strand.stride + position * strand.inc;
        tiles_[i].Load(n == 0 ? nullptr : table_.addresses[segment_->slots[i]] + offset, strand.inc,
                       n, sweep_.loads[i]);
      }
      const bool complete = position + n == end && segment_->spans == 1;
      for (const Step& step : steps_.first(complete ? sweep_.steps : sweep_.tile_steps)) {
        RunStep(step, position, position == begin, complete);
      }
      position += n;
    } while (position < end);
    if (segment_->spans > 1) std::copy_n(words_.begin(), sweep_.partial_words, PartialsOf(span));
  }

  uint64_t* PartialsOf(int span) const {
    return table_.partials(sweep_) + PartialIndex(sweep_, *segment_, item_, span);
  }

  void FinishItem() {
    for (const Step& step : steps_) {
      if (step.kind >= StepKind::kCompute) RunItemStep(step);
      if (step.kind != StepKind::kReduce) continue;
      VisitPartial<E>(step.op, [&](auto total) {
        for (int span = 0; span < segment_->spans; ++span) {
          total.Merge(ReadWords<decltype(total)>(PartialsOf(span) + step.word));
        }
        SetResult(step, total.Result(step.op));
      });
    }
  }

  RunTable& table_;
  const Sweep& sweep_;
  std::span<const Step> steps_;
  const Launch& launch_;
  const Segment* segment_ = nullptr;
  int64_t item_ = 0;  // In its segment.
  std::array<Tile<kType>, 2> tiles_;
  std::array<uint64_t, kMaxWords> words_ = {};
  std::array<Tally, kMaxSteps> tallies_ = {};
};

}  // namespace

int64_t BeginLaunch(RunTable& table, int index) {
  const Sweep& sweep = table.sweep(index);
  if (table.IsStopped(sweep)) return 0;
  if (!table.IsIdle(sweep)) return sweep.units;
  table.tallies[sweep.idle_tally].idle = 1;
  return 0;
}

void RunUnits(RunTable& table, int index, const Launch& launch, int64_t begin, int64_t end) {
  VisitType(launch.type,
            [&](auto tag) { Worker<decltype(tag)::value>(table, index, launch).Run(begin, end); });
}

const char* SimdTarget() { return Simd<float>::Get().target; }

}  // namespace blasd::kernels::cpu
