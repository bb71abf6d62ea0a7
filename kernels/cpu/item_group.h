// The numbers of a few neighbouring items, and the steps that work on them. Each step is looked at
// once for the whole group.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "kernels/number.h"
#include "kernels/partial.h"
#include "kernels/run_table.h"
#include "kernels/state.h"
#include "kernels/step.h"

namespace blasd::kernels::cpu {

inline constexpr int kMaxGroup = 256;

// One word of each item.
using WordRow = std::array<uint64_t, kMaxGroup>;

// The state of one reduction, for each item.
template <typename State>
class ItemStates {
 public:
  explicit ItemStates(WordRow* rows) : rows_(rows) {}

  State Get(int item) const {
    std::array<uint64_t, kWordsOf<State>> words;
    for (size_t w = 0; w < words.size(); ++w) words[w] = rows_[w][item];
    return BitCast<State>(words);
  }

  void Set(int item, const State& state) const {
    const auto words = BitCast<std::array<uint64_t, kWordsOf<State>>>(state);
    for (size_t w = 0; w < words.size(); ++w) rows_[w][item] = words[w];
  }

  void Merge(int item, const State& state) const {
    State total = Get(item);
    total.Merge(state);
    Set(item, total);
  }

 private:
  WordRow* rows_;
};

// A number for each item, wherever a step's Ref has them.
struct Numbers {
  const std::byte* start;
  int64_t stride;     // Zero if all the items share one.
  int64_t imaginary;  // How far that part is from the real one. Zero if there is none.

  double RealAt(int item) const { return PartAt(start + item * stride); }
  Number operator[](int item) const {
    return {RealAt(item), imaginary == 0 ? 0 : PartAt(start + item * stride + imaginary)};
  }

 private:
  static double PartAt(const std::byte* address) {
    double part = 0;
    std::memcpy(&part, address, sizeof(part));
    return part;
  }
};

// Adds to `check` the classes of some elements, the first of which has `first_index` in its batch.
void Count(const ClassCounts& classes, int64_t first_index, CheckCounts& check);

// Counts an element that a guard refuses.
inline void Refuse(int64_t index, CheckCounts& check) { Count({.nan = 1}, index, check); }

class ItemGroup {
 public:
  // Its words start with any content.
  explicit ItemGroup(const RunTable& table) : table_(table) {}

  // `first_item` counts in the whole batch.
  void Select(int64_t first_item, int size) {
    first_item_ = first_item;
    size_ = size;
  }
  int size() const { return size_; }

  WordRow* words(int first) { return &words_[first]; }
  Numbers Read(const Ref& ref) const;

  // `start_of(item)` is where the item's partial starts, if the step stores one.
  template <typename State, typename StartOf>
  void Finish(const Step& step, StartOf start_of) {
    const ItemStates<State> states(words(step.word));
    for (int item = 0; step.refs[0].kind != Ref::Kind::kNone && item < size_; ++item) {
      StorePartial(step, states.Get(item), start_of(item),
                   table_.address(step.refs[0], first_item_ + item));
    }
    const Op op = step.op;
    SetResults(step, [&](int item) { return states.Get(item).Result(op); });
  }
  void Compute(const Step& step, CheckCounts& check);
  void Emit(const Step& step, CheckCounts& check) const;

 private:
  template <typename Result>
  void SetResults(const Step& step, Result result) {
    WordRow* rows = words(step.word);
    const int size = size_;
    if (step.two_words) {
      for (int item = 0; item < size; ++item) ItemStates<Number>(rows).Set(item, result(item));
    } else {
      for (int item = 0; item < size; ++item) ItemStates<double>(rows).Set(item, result(item).re);
    }
  }

  template <Op kOp>
  void ComputeReals(const Step& step);
  void Load(const Step& step, CheckCounts& check);
  void EmitPartials(const Step& step) const;

  const RunTable& table_;
  int64_t first_item_ = 0;
  int size_ = 0;
  std::array<WordRow, kMaxWords> words_;
};

}  // namespace blasd::kernels::cpu
