// What a kWrite step does to a tile.
#pragma once

#include <algorithm>
#include <type_traits>
#include <vector>

#include "kernels/cpu/item_group.h"
#include "kernels/cpu/maps.h"
#include "kernels/cpu/tile.h"
#include "kernels/write.h"

namespace blasd::kernels::cpu {

// Real alphas in the working precision's range, which are nearly all, take SIMD loops. The rest go
// item by item.
template <DType kType>
class TileWriter {
 public:
  explicit TileWriter(ItemGroup& group) : group_(group) {}

  // Only a paired operation takes its x from `other`.
  void Write(const Step& step, Tile<kType>& tile, Tile<kType>& other) {
    if (tile.size() == 0) return;
    other.Settle();
    // A copy is usually scaled next, and the two then take one loop.
    if (step.op == Op::kCopy) return tile.Borrow(other);
    const Tile<kType>& x = step.op == Op::kScal ? tile : other;
    if (!group_.Shares(step.refs[0])) {
      return tile.Rewrite(x, [&](const Operands& m) { WriteEach(step, tile, m); });
    }
    const Number alpha = group_.ReadFirst(step.refs[0]);
    if (ChangesNothing(step.op, alpha)) return;
    tile.Rewrite(x, [&](const Operands& m) {
      if (step.complex_inputs || alpha.im != 0 || !(kWide || IsInF32Range(alpha.re))) {
        return WriteAny(step, alpha, Tile<kType>::Joined(m));
      }
      const auto factor = static_cast<Real>(alpha.re);
      maps_.write(step.op, {Kind::kShared, &factor}, Tile<kType>::Joined(m));
    });
  }

 private:
  using E = Element<kType>;
  using Bits = typename E::Bits;
  using Real = typename E::Real;
  using Operands = WriteOperands<Bits>;
  using Kind = typename Factors<Real>::Kind;

  static constexpr bool kWide = IsWide(kType);

  // With an alpha for each item.
  void WriteEach(const Step& step, const Tile<kType>& tile, const Operands& m) {
    const Numbers alphas = group_.Read(step.refs[0]);
    const int items = tile.items();
    // Narrow columns are written as one line, so their factors repeat.
    const int repeats = tile.columns() && m.to.narrow() ? m.to.lines : 1;
    Real* factors = Room(factors_, items * repeats + kMinLineBytes);
    if (step.complex_inputs || !Round(alphas, items, factors)) {
      for (int item = 0; item < items; ++item) {
        const auto of_item = [&](const Matrix<Bits>& all) -> Matrix<Bits> {
          if (!tile.columns()) return all.OneLine(item);
          return {all.start + item * E::kParts, all.pitch, all.lines, E::kParts, all.ahead};
        };
        WriteAny(step, alphas[item], {of_item(m.x), of_item(m.old), of_item(m.to)});
      }
      return;
    }
    for (int i = 1; i < repeats; ++i) std::copy_n(factors, items, factors + i * items);
    if (m.to.narrow()) {
      const int run = tile.columns() ? E::kParts : m.to.width;
      maps_.write(step.op, {Kind::kOfRuns, factors, run}, Tile<kType>::Joined(m));
    } else {
      maps_.write(step.op, {tile.columns() ? Kind::kOfRuns : Kind::kOfLines, factors, E::kParts},
                  m);
    }
  }

  // False if some alpha is out of the range of the working precision.
  bool Round(const Numbers& alphas, int items, Real* factors) const {
    if (alphas.im != nullptr && item_loops_.count_zeros({alphas.im, nullptr}, items) < items) {
      return false;
    }
    if constexpr (kWide) {
      std::copy_n(alphas.re, items, factors);
      return true;
    } else {
      return item_loops_.round_alphas(alphas.re, factors, items);
    }
  }

  // With any one alpha, on matrices that may be narrow.
  void WriteAny(const StepHeader& step, Number alpha, Operands m) {
    ForEachFactor<E>(alpha, step.extended, [&](Number factor) {
      if (ChangesNothing(step.op, factor)) {
        for (int i = 0; i < m.to.lines && m.old.start != m.to.start; ++i) {
          std::copy_n(m.old.line(i), m.to.width, m.to.line(i));
        }
      } else {
        VisitAlpha<E>(factor, step.complex_inputs,
                      [&](auto rounded, bool /*in_f64*/) { Apply(step.op, rounded, m); });
      }
      m.old = m.to;
    });
  }

  void Apply(Op op, Complex<Real> alpha, const Operands& m) const {
    maps_.write_complex(op, alpha, m);
  }

  template <typename Factor>
  void Apply(Op op, Factor alpha, const Operands& m) const {
    for (int line = 0; line < m.to.lines; ++line) {
      for (int re = 0, im = E::kParts - 1; re < m.to.width; re += E::kParts, im += E::kParts) {
        const auto element_of = [&](const Matrix<Bits>& from) {
          return Complex<Real>{E::Widen(from.line(line)[re]), E::Widen(from.line(line)[im])};
        };
        const auto result = op == Op::kScal ? Times(alpha, element_of(m.old))
                                            : TimesPlus(alpha, element_of(m.x), element_of(m.old));
        m.to.line(line)[im] = E::Narrow(ToWorking<E>(result.im));
        m.to.line(line)[re] = E::Narrow(ToWorking<E>(result.re));
      }
    }
  }

  const Maps<Bits, Real>& maps_ = Maps<Bits, Real>::Get(kType);
  const ItemLoops& item_loops_ = ItemLoops::Get();
  ItemGroup& group_;
  std::vector<Real> factors_;
};

}  // namespace blasd::kernels::cpu
