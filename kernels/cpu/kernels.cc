#include "kernels/cpu/kernels.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstring>
#include <span>

#include "kernels/cpu/group.h"
#include "kernels/cpu/survey.h"
#include "kernels/cpu/tile.h"
#include "kernels/cpu/tiling.h"

namespace blasd::kernels::cpu {
namespace {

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
      : table_(table),
        sweep_(table.sweep(index)),
        steps_(table.steps(sweep_), sweep_.steps),
        group_(table) {
    std::fill_n(tallies_.begin(), steps_.size(), Tally{});
    const auto is_more_than_a_check = [](const Step& step) {
      return step.kind != StepKind::kMeasure || step.reductions != kCheckBit;
    };
    const auto tile_steps = steps_.first(sweep_.tile_steps);
    const auto first = std::ranges::find_if(tile_steps, is_more_than_a_check);
    if (std::ranges::count_if(tile_steps, is_more_than_a_check) == 1 &&
        first->kind == StepKind::kWrite) {
      lone_write_ = &*first;
    }
    turns_ = static_cast<int>(std::ranges::count_if(tile_steps, [](const Step& step) {
      return step.kind == StepKind::kMeasure || step.kind == StepKind::kWrite;
    }));
  }

  void Run(int64_t unit, int64_t end, bool finishing) {
    const Segment* segments = table_.segments(sweep_);
    while (unit < end) {
      const int index = FindSegment(segments, sweep_.segments, unit, finishing);
      segment_ = &segments[index];
      const int64_t stop = index + 1 == sweep_.segments
                               ? end
                               : std::min(end, FirstUnit(segments[index + 1], finishing));
      finishing ? FinishUnits(unit, stop) : SweepUnits(unit, stop);
      unit = stop;
    }
    FlushTallies();
  }

 private:
  using E = Element<kType>;

  // Calls `work` with each group of the segment's items in [first, last) selected.
  template <typename Work>
  void ForEachGroup(int64_t first, int64_t last, int size, Work work) {
    last = std::min(last, segment_->count);
    for (item_ = first; item_ < last; item_ += size) {
      group_.Select(segment_->first_item + item_,
                    static_cast<int>(std::min<int64_t>(size, last - item_)));
      work();
    }
  }

  void SweepUnits(int64_t unit, int64_t end) {
    const int items_per_unit = kBlockThreads >> segment_->lane_shift;
    shape_ = ChooseShape(sweep_, *segment_, E::kBytes);
    while (unit < end) {
      // Neighbouring units of one span have neighbouring items, and are taken as one.
      const UnitPlace place = PlaceUnit(*segment_, unit, items_per_unit);
      int64_t last = place.first_item;
      for (; unit < end && last < segment_->count; ++unit) last += items_per_unit;
      ForEachGroup(place.first_item, last, shape_.items, [&] { SweepSpan(place.span); });
    }
  }

  void FinishUnits(int64_t unit, int64_t end) {
    const int items_per_unit = kBlockThreads >> segment_->finish_lane_shift;
    const auto first_item = [&](int64_t u) {
      return (u - segment_->first_finish_unit) * items_per_unit;
    };
    ForEachGroup(first_item(unit), first_item(end), kMaxGroup, [&] {
      ForEachReduction([&]<typename Partial>(int word, Partial /*empty*/) {
        for (int i = 0; i < group_.size(); ++i) {
          Partial total;
          for (int span = 0; span < segment_->spans; ++span) {
            Partial partial;
            std::memcpy(static_cast<void*>(&partial), PartialsOf(i, span) + word, sizeof(partial));
            total.Merge(partial);
          }
          Partials<Partial>(group_.words(word)).Set(i, total);
        }
      });
      RunSteps(steps_.subspan(sweep_.tile_steps), 0);
    });
  }

  // Calls `visit` with the first word and the empty partial result of each of the pass's.
  template <typename Visit>
  void ForEachReduction(Visit visit) const {
    for (const Step& step : steps_) {
      if (step.kind != StepKind::kMerge) continue;
      VisitPartial<E>(step.op, [&](auto empty) { visit(step.word, empty); });
    }
  }

  uint64_t* PartialsOf(int member, int span) const {
    return table_.partials(sweep_) + PartialIndex(sweep_, *segment_, item_ + member, span);
  }

  void SweepSpan(int span) {
    const int64_t span_length = (int64_t{segment_->tiles} * kLaneTileBytes / E::kBytes)
                                << segment_->lane_shift;
    begin_ = std::min(span * span_length, segment_->n);
    const int64_t end =
        segment_->spans == 1 ? segment_->n : std::min(begin_ + span_length, segment_->n);
    int64_t position = begin_;
    do {
      if (lone_write_ != nullptr) position += WriteWhileNormal(position, end - position);
      Load(position, static_cast<int>(std::min<int64_t>(shape_.length, end - position)));
      RunSteps(steps_.first(sweep_.tile_steps), position);
      position += shape_.length;
    } while (position < end);
    if (segment_->spans == 1) return RunSteps(steps_.subspan(sweep_.tile_steps), 0);
    for (int i = 0; i < group_.size(); ++i) {
      for (int w = 0; w < sweep_.partial_words; ++w) PartialsOf(i, span)[w] = (*group_.words(w))[i];
    }
  }

  std::byte* AddressOf(int operand, int64_t position) const {
    const Strand& strand = segment_->strands[operand];
    return table_.addresses[segment_->slots[operand]] + strand.offset + item_ * strand.stride +
           position * strand.inc;
  }

  // Does the lone write and its checks in one loop, for as many of `n` elements as have nothing to
  // report. Tiles take up to twice as long.
  int64_t WriteWhileNormal(int64_t position, int64_t n) {
    using Real = typename E::Real;
    const Step& write = *lone_write_;
    const int from = write.op == Op::kScal ? write.operand : 1 - write.operand;
    const Number alpha = group_.Read(write.refs[0])[0];
    // An operand that is neither the write's x nor its y would go unchecked.
    if (!Tile<kType>::kNative || group_.size() > 1 || n == 0 ||
        sweep_.paired != IsPaired(write.op) || segment_->strands[from].inc != E::kBytes ||
        segment_->strands[write.operand].inc != E::kBytes || write.complex_inputs ||
        ChangesNothing(write.op, alpha) || (sizeof(Real) == 4 && !IsInF32Range(alpha.re)) ||
        (write.op == Op::kCopy && sweep_.loads[write.operand])) {
      return 0;
    }
    const auto parts = [&](int operand) {
      return reinterpret_cast<Real*>(AddressOf(operand, position));
    };
    return Maps<Real>::Get(E::kComplex)
               .write_while_normal(write.op, static_cast<Real>(alpha.re), parts(from),
                                   parts(write.operand), n * E::kParts) /
           E::kParts;
  }

  void Load(int64_t position, int n) {
    turn_ = 0;
    for (int i = 0; i < (sweep_.paired ? 2 : 1); ++i) {
      const Strand& strand = segment_->strands[i];
      Window window = {
          .line_step = strand.stride, .step = strand.inc, .lines = group_.size(), .elements = n};
      if (shape_.abreast) window = {nullptr, strand.inc, strand.stride, n, group_.size(), true};
      if (n > 0) window.start = AddressOf(i, position);
      tiles_[i].Load(window, n > 0 && sweep_.loads[i]);
      surveys_[i].Begin(tiles_[i], position);
    }
  }

  // The tile, for steps that have one, starts at `position`.
  void RunSteps(std::span<const Step> steps, int64_t position) {
    for (const Step& step : steps) {
      switch (step.kind) {
        case StepKind::kMeasure:
          Measure(step, position);
          break;
        case StepKind::kWrite:
          Write(step, position);
          break;
        case StepKind::kMerge:
          VisitPartial<E>(step.op, [&](auto empty) { group_.Merge<decltype(empty)>(step); });
          break;
        case StepKind::kCompute:
          group_.Compute(step);
          break;
        case StepKind::kEmit:
          group_.Emit(step, TallyOf(step));
      }
    }
  }

  // With two operands, a step may leave one out, so each loop fetches all that it will need.
  void TakeTurn() {
    if (sweep_.paired) return;
    tiles_[0].TakeTurn(turn_++, turns_);
    surveys_[0].FetchWith(tiles_[0].parts().ahead);
  }

  void Measure(const Step& step, int64_t position) {
    TakeTurn();
    const bool empty = tiles_[step.operand].size() == 0;
    Survey<kType>& survey = surveys_[step.operand];
    // Sums go first, since they find the bounds that the rest need.
    for (uint32_t bits = step.reductions & ~kCheckBit; bits != 0; bits &= bits - 1) {
      const int index = std::countr_zero(bits);
      VisitPartial<E>(ReductionAt(index), [&](auto nothing) {
        const Partials<decltype(nothing)> totals(group_.words(step.words[index]));
        for (int i = 0, end = position == begin_ ? group_.size() : 0; i < end; ++i)
          totals.Set(i, nothing);
        if (!empty) survey.Reduce(ReductionAt(index), surveys_[1 - step.operand], totals);
      });
    }
    if (step.tally == kNoTally || empty) return;
    survey.TakeCensus(segment_->first_element + item_ * segment_->n + position, segment_->n,
                      TallyOf(step));
  }

  void Write(const Step& step, int64_t position) {
    TakeTurn();
    Tile<kType>& tile = tiles_[step.operand];
    tile.Write(step.op, group_.Read(step.refs[0]), step.complex_inputs, tiles_[1 - step.operand]);
    if (step.stores) tile.Store();
    surveys_[step.operand].Begin(tile, position);
  }

  Tally& TallyOf(const Step& step) { return tallies_[&step - steps_.data()]; }

  void FlushTallies() {
    for (size_t i = 0; i < steps_.size(); ++i) {
      if (steps_[i].tally == kNoTally) continue;
      Tally& total = table_.tallies[steps_[i].tally];
      for (const auto count : {&Tally::nan, &Tally::inf, &Tally::zero, &Tally::subnormal}) {
        if (tallies_[i].*count != 0) std::atomic_ref(total.*count) += tallies_[i].*count;
      }
      if (tallies_[i].first_inverted == 0) continue;
      Raise(total.first_inverted, tallies_[i].first_inverted);
      Raise(table_.alarm, ~static_cast<uint64_t>(sweep_.stage));
    }
  }

  RunTable& table_;
  const Sweep& sweep_;
  std::span<const Step> steps_;
  const Step* lone_write_ = nullptr;  // If all else that is done to tiles is to check them.
  int turns_ = 0;                     // The steps that loop over a tile.

  const Segment* segment_ = nullptr;
  TileShape shape_;
  int64_t item_ = 0;   // The group's first, in its segment.
  int64_t begin_ = 0;  // The span's first position.
  int turn_ = 0;
  Group group_;
  std::array<Tile<kType>, 2> tiles_;
  std::array<Survey<kType>, 2> surveys_;
  std::array<Tally, kMaxSteps> tallies_;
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

const char* SimdTarget() { return Reductions<float>::Get().target; }

}  // namespace blasd::kernels::cpu
