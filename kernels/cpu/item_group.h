// The numbers of a few neighbouring items, and the steps that work on them. Each step is looked at
// once for the whole group.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "kernels/cpu/item_loops.h"
#include "kernels/cpu/item_states.h"
#include "kernels/number.h"
#include "kernels/run_table.h"
#include "kernels/step.h"

namespace blasd::kernels::cpu {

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
  int64_t first_item() const { return first_item_; }
  int size() const { return size_; }

  WordRow* words(int first) { return &words_[first]; }

  // Whether all the items have one number there.
  bool Shares(const Ref& ref) const;
  Number ReadFirst(const Ref& ref) const;
  // The numbers last until the next call with the same `operand`, which is 0, 1 or 2.
  Numbers Read(const Ref& ref, int operand = 0);

  void Compute(const Step& step, CheckCounts& check);
  void Emit(const Step& step, CheckCounts& check);

 private:
  template <typename Result>
  void SetResults(const Step& step, Result result);
  void Load(const Step& step, CheckCounts& check);
  void EmitPartials(const Step& step) const;

  const RunTable& table_;
  const ItemLoops& loops_ = ItemLoops::Get();
  int64_t first_item_ = 0;
  int size_ = 0;
  std::array<WordRow, kMaxWords> words_;
  std::array<std::array<WordRow, 2>, 3> operands_;  // For numbers that do not lie in a row.
};

}  // namespace blasd::kernels::cpu
