#include <algorithm>
#include <complex>
#include <utility>

#include "blasd/error.h"
#include "blasd/recipes.h"
#include "blasd/routine.h"
#include "client_cpp/src/routine_builder.h"

namespace blasd {
namespace {

// The longest row, and column, that stays on chip beside its copy while its norm is found.
constexpr int64_t kMaxHeldRowBytes = 32 << 10;
constexpr int64_t kMaxHeldColumnBytes = 4 << 10;

bool StaysOnChip(const Arrangement& arranged) {
  const Axis row = arranged.x.layout.axes.back();
  return row.extent * SizeOf(arranged.x.type) <=
         (row.stride == 1 ? kMaxHeldRowBytes : kMaxHeldColumnBytes);
}

template <typename T>
std::vector<T> Without(std::vector<T> all, const std::vector<bool>& dropped) {
  std::vector<T> kept;
  for (size_t i = 0; i < all.size(); ++i) {
    if (!dropped[i]) kept.push_back(std::move(all[i]));
  }
  return kept;
}

Array AsRowsOfOne(Array numbers) {
  numbers.layout.axes.push_back({1, 1});
  return numbers;
}

class Scaler {
 public:
  Scaler(const Scaling& task, const Operands& operands, const RoutineOptions& options)
      : task_(task),
        operands_(operands),
        is_shared_(options.is_shared),
        builder_(operands, options) {}

  absl::StatusOr<Routine> Build() && {
    BLASD_RETURN_IF_ERROR(ShapeNumbers());
    BLASD_RETURN_IF_ERROR(ArrangeArrays());
    BLASD_ASSIGN_OR_RETURN(const Term factors, task_.by == ScaleBy::kAlpha ? Alphas() : Factors());
    BLASD_ASSIGN_OR_RETURN(Batch y, RowsOf(arranged_, &Arrangement::y));
    Graph& graph = builder_.graph();
    if (copies_) {
      BLASD_ASSIGN_OR_RETURN(Batch x, RowsOf(arranged_, &Arrangement::x));
      graph.Copy(std::move(x), y);
    }
    const auto scal_node = static_cast<uint32_t>(graph.spec().nodes.size());
    graph.Scal(std::move(y), factors);
    // After the write, which then need not wait for it.
    if (unit_norms_) graph.Output(kLeftAloneName, CountLeftAlone(*unit_norms_));
    if (gathered_) BLASD_RETURN_IF_ERROR(builder_.Copy(*gathered_, targets().front()));
    Routine routine = std::move(builder_).Finish();
    routine.read_node = gathered_ ? 0 : scal_node - (copies_ ? 1 : 0);
    routine.scal_node = scal_node;
    return routine;
  }

 private:
  bool in_place() const { return operands_.y.empty(); }
  const std::vector<Array>& targets() const { return in_place() ? operands_.x : operands_.y; }

  bool HasOneFactor() const {
    if (numbers_) return numbers_->layout.size() == 1;
    return task_.by == ScaleBy::kAlpha || (task_.by == ScaleBy::kMaxNorm && !operands_.axes) ||
           Layout::Dense(builder_.VectorsShape()).size() == 1;
  }

  // Gives `numbers_` the vectors' shape. They may come flat, or without the axes of extent 1.
  absl::Status ShapeNumbers() {
    numbers_ = task_.numbers;
    if (!numbers_) return absl::OkStatus();
    Layout& given = numbers_->layout;
    Layout shaped = Layout::Dense(builder_.VectorsShape(), given.offset,
                                  given.axes.size() == 1 ? given.axes.front().stride : 0);
    if (given.size() == 1) {
      given = Layout::Dense(Shape(shaped.axes.size(), 1), given.offset);
      return absl::OkStatus();
    }
    const auto is_long = [](const Axis& axis) { return axis.extent != 1; };
    bool fits = given.size() == shaped.size();
    auto next = given.axes.begin();
    for (Axis& axis : shaped.axes) {
      if (given.axes.size() == 1 || !is_long(axis)) continue;
      next = std::find_if(next, given.axes.end(), is_long);
      fits &= next != given.axes.end() && next->extent == axis.extent;
      if (fits) axis = *next++;
    }
    if (fits) {
      given = std::move(shaped);
      return absl::OkStatus();
    }
    Shape wanted;
    for (size_t i = 0; i < shaped.axes.size(); ++i) {
      if (operands_.is_list || !Contains(builder_.reduced(), i)) {
        wanted.push_back(shaped.axes[i].extent);
      }
    }
    return Fail(Error::kInvalidValue, "alpha has shape ", Describe(given.shape()),
                "; it must be one number, or one for each vector, in shape ", Describe(wanted));
  }

  absl::Status ArrangeArrays() {
    const AxisSet reduced = HasOneFactor() ? kAllAxes : builder_.reduced();
    for (size_t i = 0; i < operands_.x.size(); ++i) {
      arranged_.push_back(Arrange(operands_.x[i], targets()[i], reduced, /*in_order=*/false));
    }
    copies_ = !in_place();
    // With one factor, a copy would be walked no better than the array itself.
    if (operands_.is_list || HasOneFactor() || !arranged_.front().needs_copy) {
      return absl::OkStatus();
    }
    BLASD_ASSIGN_OR_RETURN(gathered_, builder_.Gather(operands_.x.front()));
    arranged_ = {Arrange(*gathered_, *gathered_, reduced, /*in_order=*/false)};
    copies_ = false;
    return absl::OkStatus();
  }

  // For each array, its vectors' numbers, laid out as its rows are.
  std::vector<Array> Spread(const Array& numbers) const {
    std::vector<Array> spread;
    for (const Arrangement& each : arranged_) {
      Array array{numbers.buffer, numbers.type, {numbers.layout.offset}};
      if (operands_.is_list) {
        array.layout.offset += std::ssize(spread) * numbers.layout.axes.front().stride;
      }
      for (size_t i = 0; i < each.sources.size(); ++i) {
        const int64_t source = each.sources[i];
        array.layout.axes.push_back(
            {each.x.layout.axes[i].extent,
             source == kReducedAxis ? 0 : numbers.layout.axes[source].stride});
      }
      spread.push_back(std::move(array));
    }
    return spread;
  }

  // Those that hold one number in each row.
  static absl::StatusOr<Batch> RowsOfOne(const std::vector<Array>& arrays) {
    Arrangements all;
    for (const Array& array : arrays) all.push_back({.x = AsRowsOfOne(array)});
    return RowsOf(all, &Arrangement::x);
  }

  absl::StatusOr<Term> Alphas() {
    if (!numbers_) {
      const Scalar one = task_.complex_alpha ? Scalar(std::complex<double>(1)) : Scalar(1.0);
      return Term(Constant{.value = one, .name = kAlphaName});
    }
    const bool whole = std::ranges::all_of(arranged_, &Arrangement::has_whole_rows);
    const std::vector<Array> spread =
        HasOneFactor() || (operands_.is_list && whole) ? std::vector{*numbers_} : Spread(*numbers_);
    Graph& graph = builder_.graph();
    const Layout& first = spread.front().layout;
    if (const int64_t inc = first.Increment().value_or(0); spread.size() == 1 && inc > 0) {
      return Term(graph.Load({numbers_->buffer, first.offset, first.size(), inc}));
    }
    // A load takes only one vector.
    int64_t count = 0;
    for (const Array& each : spread) count += each.layout.size();
    const Array copy = builder_.NewArray(numbers_->type, Layout::Dense({&count, 1}));
    BLASD_ASSIGN_OR_RETURN(Batch rows, RowsOfOne(spread));
    graph.Copy(std::move(rows), Piece{.buffer = copy.buffer, .n = 1, .count = count});
    return Term(graph.Load({.buffer = copy.buffer, .n = count}));
  }

  absl::StatusOr<Reduced> FindNorms() {
    if (!HasOneFactor()) {
      BLASD_ASSIGN_OR_RETURN(const Value rows, builder_.ReduceRows(Op::kNrm2, arranged_));
      return builder_.MergeRows(Op::kNrm2, rows, arranged_, builder_.WidestType());
    }
    const Arrangements counted = Without(arranged_, FindRepeats(operands_.x));
    BLASD_ASSIGN_OR_RETURN(const Value rows, builder_.ReduceRows(Op::kNrm2, counted));
    const bool is_one_row = counted.size() == 1 && counted.front().rows() == 1;
    return Reduced{is_one_row ? rows : builder_.graph().Merge(rows), Layout::Dense({})};
  }

  absl::StatusOr<Value> MergeEach(const std::vector<Array>& partials) {
    BLASD_ASSIGN_OR_RETURN(Batch rows, RowsOfOne(partials));
    return builder_.graph().Merge(std::move(rows), {Op::kNrm2, builder_.WidestType()});
  }

  // Whether the job that finds the norms can scale by them too.
  bool IsOneJob() const {
    const bool whole = std::ranges::all_of(arranged_, &Arrangement::has_whole_rows);
    if (!copies_ || is_shared_) return whole || HasOneFactor();
    // The copy would join the pass that reads. Unless the scaling can too, that costs a third more.
    return whole && std::ranges::all_of(arranged_, StaysOnChip) &&
           (!HasOneFactor() || arranged_.size() == 1);
  }

  absl::StatusOr<Term> Factors() {
    if (!numbers_) {
      BLASD_ASSIGN_OR_RETURN(const Reduced norms, FindNorms());
      if (IsOneJob()) return FactorsOf(norms.value, norms);
      numbers_ = builder_.StorePartials(norms.value, norms.layout);
    }
    const Layout& stored = numbers_->layout;
    Array in_memory_order = *numbers_;
    in_memory_order.layout = stored.Transposed(stored.MemoryOrder());
    BLASD_ASSIGN_OR_RETURN(const Value norms, MergeEach({in_memory_order}));
    BLASD_ASSIGN_OR_RETURN(const Value of_rows,
                           HasOneFactor() ? norms : MergeEach(Spread(*numbers_)));
    return FactorsOf(of_rows, {norms, stored.Packed()});
  }

  absl::StatusOr<Term> FactorsOf(Value of_rows, Reduced norms) {
    Graph& graph = builder_.graph();
    if (task_.by == ScaleBy::kUnitNorm) {
      unit_norms_ = norms.value;
      return Term(UnitFactors(of_rows));
    }
    if (HasOneFactor()) {
      norms.layout = Layout::Dense(operands_.is_list ? Shape{} : builder_.VectorsShape());
    }
    builder_.AddResult(norms, DType::kF64);
    const Value largest = HasOneFactor() ? norms.value : graph.Amax(norms.value);
    graph.Output(kLargestNormName, largest, DType::kF64);
    // After a bad norm nobody looks at y, so a copy need not wait for the other vectors.
    const Value allowed = graph.IsFinite(in_place() ? largest : of_rows);
    BLASD_ASSIGN_OR_RETURN(const Value factors, ClipFactors(of_rows, 0, allowed));
    return Term(factors);
  }

  const Scaling& task_;
  const Operands& operands_;
  bool is_shared_;
  RoutineBuilder builder_;
  std::optional<Array> numbers_;
  std::optional<Value> unit_norms_;  // The norms that are scaled to 1.
  Arrangements arranged_;
  bool copies_ = false;            // Whether each arrangement's y must be filled from its x.
  std::optional<Array> gathered_;  // It is scaled in place of x, and then copied to the target.
};

}  // namespace

absl::StatusOr<Routine> BuildRoutine(const Scaling& task, Operands operands,
                                     const RoutineOptions& options) {
  // An array with two alphas of its own is left for the engine to refuse.
  if (operands.y.empty() && (!task.numbers || task.numbers->layout.size() == 1)) {
    const std::vector<bool> repeats = FindRepeats(operands.x);
    operands.x = Without(std::move(operands.x), repeats);
  }
  return Scaler(task, operands, options).Build();
}

}  // namespace blasd
