// Moves 16-bit elements that have small gaps between them, for maps.cc, which includes this once
// for each SIMD target. Wider ones are as fast one at a time (Zen 5).

#include <hwy/highway.h>

#include <cstdint>

#include "kernels/cpu/maps.h"
#include "kernels/cpu/vectors_inl.h"

HWY_BEFORE_NAMESPACE();
namespace blasd::kernels::cpu::HWY_NAMESPACE {

// Another thread may own the gaps, and what follows the last element need not exist. So this needs
// masks that keep a load or a store from touching them, which other targets only imitate.
inline constexpr bool kHasTrueMasks = !HWY_MEM_OPS_MIGHT_FAULT && HWY_TARGET != HWY_SCALAR;

// As Maps::gather and Maps::scatter. A shuffle takes all the elements that one vector spans.
template <typename Bits, bool kToMemory>
bool MoveAcrossGaps(const StridedMatrix& matrix, const Matrix<Bits>& copy) {
  // Highway does not shuffle 16-bit lanes.
  const hn::ScalableTag<int32_t> wide;
  const hn::Rebind<Bits, decltype(wide)> d;
  constexpr int kCount = kLanes<int32_t>;
  constexpr int kMinPerVector = 6;  // Fewer are as fast one at a time.
  const StridedMatrix memory = matrix;
  const int64_t inc = memory.step / int64_t{sizeof(Bits)};
  if (inc < 2) return false;
  const auto per_vector = static_cast<int>((kCount - 1) / inc + 1);
  if (per_vector < kMinPerVector) return false;

  int32_t sources[kCount] = {};
  Bits is_element[kCount] = {};
  for (int i = 0; i < per_vector; ++i) {
    const auto lane = static_cast<int>(i * inc);
    sources[kToMemory ? lane : i] = kToMemory ? i : lane;
    is_element[lane] = 1;
  }
  const auto order = hn::SetTableIndices(wide, sources);
  const auto shuffle = [&](hn::Vec<decltype(d)> bits) HWY_ATTR {
    return hn::DemoteTo(d, hn::TableLookupLanes(hn::PromoteTo(wide, bits), order));
  };
  const auto all = hn::Eq(hn::LoadU(d, is_element), hn::Set(d, 1));
  const auto rest = hn::And(all, hn::FirstN(d, memory.elements % per_vector * inc));

  Fetcher ahead(copy.ahead);
  Bits* dense = copy.start;
  for (int line = 0; line < memory.lines; ++line) {
    auto* spaced = reinterpret_cast<Bits*>(memory.start + line * memory.line_step);
    const auto move = [&](hn::Mask<decltype(d)> mask, int elements) HWY_ATTR {
      ahead.Fetch();
      if constexpr (kToMemory) {
        hn::BlendedStore(shuffle(hn::LoadU(d, dense)), mask, d, spaced);
      } else {
        hn::StoreU(shuffle(hn::MaskedLoad(mask, d, spaced)), d, dense);
      }
      spaced += elements * inc;
      dense += elements;
    };
    int left = memory.elements;
    for (; left >= per_vector; left -= per_vector) move(all, per_vector);
    if (left > 0) move(rest, left);
  }
  return true;
}

}  // namespace blasd::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
