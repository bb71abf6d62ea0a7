// The numbers of a few neighbouring items, and the steps that work on them. Each step is looked at
// once for the whole group.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "kernels/number.h"
#include "kernels/partial.h"
#include "kernels/pass.h"

namespace blasd::kernels::cpu {

inline constexpr int kMaxGroup = 256;

// One word of each item.
using WordRow = std::array<uint64_t, kMaxGroup>;

// The partial result of one reduction, for each item.
template <typename Partial>
class Partials {
 public:
  explicit Partials(WordRow* rows) : rows_(rows) {}

  Partial Get(int item) const {
    std::array<uint64_t, kWordsOf<Partial>> words;
    for (size_t w = 0; w < words.size(); ++w) words[w] = rows_[w][item];
    return BitCast<Partial>(words);
  }

  void Set(int item, const Partial& partial) const {
    const auto words = BitCast<std::array<uint64_t, kWordsOf<Partial>>>(partial);
    for (size_t w = 0; w < words.size(); ++w) rows_[w][item] = words[w];
  }

  void Merge(int item, const Partial& partial) const {
    Partial total = Get(item);
    total.Merge(partial);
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

// Adds a census of elements that count from `first_index`.
void Count(const Census& census, int64_t first_index, Tally& tally);

class Group {
 public:
  // Its words start with any content.
  explicit Group(const RunTable& table) : table_(table) {}

  // `first_item` counts in the whole batch.
  void Select(int64_t first_item, int size) {
    first_item_ = first_item;
    size_ = size;
  }
  int size() const { return size_; }

  WordRow* words(int first) { return &words_[first]; }
  Numbers Read(const Ref& ref) const;

  template <typename Partial>
  void Merge(const Step& step) {
    const Partials<Partial> partials(words(step.word));
    const Op op = step.op;
    SetResults(step, [&](int item) { return partials.Get(item).Result(op); });
  }
  void Compute(const Step& step);
  void Emit(const Step& step, Tally& tally) const;

 private:
  template <typename Result>
  void SetResults(const Step& step, Result result) {
    WordRow* rows = words(step.word);
    const int size = size_;
    if (step.complex_result) {
      for (int item = 0; item < size; ++item) Partials<Number>(rows).Set(item, result(item));
    } else {
      for (int item = 0; item < size; ++item) Partials<double>(rows).Set(item, result(item).re);
    }
  }

  template <Op kOp>
  void ComputeReals(const Step& step);

  const RunTable& table_;
  int64_t first_item_ = 0;
  int size_ = 0;
  std::array<WordRow, kMaxWords> words_;
};

}  // namespace blasd::kernels::cpu
