// A stretch of each item of a group, small enough to stay in cache, and the writes to it.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <vector>

#include "kernels/cpu/block.h"
#include "kernels/cpu/group.h"
#include "kernels/cpu/maps.h"
#include "kernels/element.h"
#include "kernels/write.h"

namespace blasd::kernels::cpu {

// Element i of a line is `line * line_step + i * step` bytes from `start`.
struct Window {
  std::byte* start = nullptr;
  int64_t line_step = 0;
  int64_t step = 0;
  int lines = 0;
  int elements = 0;  // In a line.
  // Each item is a column, rather than a line, so that a vector holds one element of many items.
  bool abreast = false;
};

// Memory for `size` numbers, which lasts until the next call.
template <typename T>
T* Room(std::vector<T>& memory, int64_t size) {
  if (std::ssize(memory) < size) memory.resize(size);
  return memory.data();
}

// The parts of each line are contiguous and in the working precision. Where memory already has
// them so, the tile is that memory; otherwise it is a copy.
template <DType kType>
class Tile {
 public:
  using E = Element<kType>;
  using Real = typename E::Real;

  static constexpr bool kNative = sizeof(typename E::Bits) == sizeof(Real);

  const Block<Real>& parts() const { return parts_; }
  bool abreast() const { return window_.abreast; }
  int size() const { return window_.lines * window_.elements; }

  // Unless `read`, the content is left undefined.
  void Load(const Window& window, bool read) {
    window_ = window;
    changed_ = false;
    if constexpr (kNative) {
      parts_ = Stored();
    } else {
      parts_ = {Room(widened_, size()), window.elements, window.lines, window.elements};
    }
    if (!read) return;
    if (!IsContiguous()) MoveElements</*kToMemory=*/false>();
    if constexpr (!kNative) Conversions::Get(kType).widen(Stored(), parts_.start);
  }

  // Has the next loop fetch its part of the next tile, if that follows this one in memory.
  void TakeTurn(int turn, int turns) {
    if (!kNative || !IsContiguous() || abreast() || (parts_.lines > 1 && !parts_.dense())) return;
    parts_.ahead = Lookahead::ForTurn(parts_.start, int64_t{size()} * E::kBytes, turn, turns);
  }

  // Writes to contiguous elements reach memory without this.
  void Store() {
    if (changed_ && !IsContiguous()) MoveElements</*kToMemory=*/true>();
  }

  // Only a paired operation looks at `x`.
  void Write(Op op, const Numbers& alphas, bool complex_alpha, const Tile& x) {
    const bool shared = op == Op::kCopy || alphas.stride == 0;
    if (size() == 0 || (shared && ChangesNothing(op, alphas[0]))) return;
    changed_ = true;
    const Block<Real>& from = op == Op::kScal ? parts_ : x.parts_;
    if (shared && from.dense() && parts_.dense()) {
      WriteBlock(op, alphas[0], complex_alpha, from.Joined(), parts_.Joined());
    } else if (shared) {
      WriteBlock(op, alphas[0], complex_alpha, from, parts_);
    } else if (!abreast()) {
      for (int item = 0; item < parts_.lines; ++item) {
        WriteBlock(op, alphas[item], complex_alpha, from.OneLine(item), parts_.OneLine(item));
      }
    } else if (complex_alpha || !WriteColumns(op, alphas, from)) {
      for (int item = 0; item < window_.elements; ++item) {
        WriteBlock(op, alphas[item], complex_alpha, Column(from, item), Column(parts_, item));
      }
    }
    if constexpr (!kNative) {
      // Later steps must see what is stored.
      Conversions::Get(kType).narrow(parts_.start, Stored());
      if (op != Op::kCopy) Conversions::Get(kType).widen(Stored(), parts_.start);
    }
  }

 private:
  using Part = std::conditional_t<kNative, Real, typename E::Bits>;

  bool IsContiguous() const { return window_.step == E::kBytes; }

  // The parts in their own format: in memory, or gathered from it.
  Block<Part> Stored() {
    const int width = window_.elements * E::kParts;
    if (!IsContiguous())
      return {Room(gathered_, int64_t{size()} * E::kParts), width, window_.lines, width};
    return {reinterpret_cast<Part*>(window_.start), window_.line_step / int64_t{sizeof(Part)},
            window_.lines, width};
  }

  template <bool kToMemory>
  void MoveElements() {
    const Window window = window_;
    auto* copy = reinterpret_cast<std::byte*>(Stored().start);
    for (int line = 0; line < window.lines; ++line) {
      std::byte* memory = window.start + line * window.line_step;
#pragma GCC unroll 8
      for (int i = 0; i < window.elements; ++i, memory += window.step, copy += E::kBytes) {
        std::memcpy(kToMemory ? memory : copy, kToMemory ? copy : memory, E::kBytes);
      }
    }
  }

  static Block<Real> Column(const Block<Real>& block, int64_t item) {
    return {block.start + item * E::kParts, block.pitch, block.lines, E::kParts};
  }

  void WriteBlock(Op op, Number alpha, bool complex_alpha, const Block<Real>& x,
                  const Block<Real>& y) const {
    if (ChangesNothing(op, alpha)) return;
    if (op == Op::kCopy) return maps_.write(op, 0, x, y);
    VisitAlpha<E>(alpha, complex_alpha, [&](auto factor, bool /*in_f64*/) {
      if constexpr (std::is_same_v<decltype(factor), Real>) {
        maps_.write(op, factor, x, y);
      } else if constexpr (std::is_same_v<decltype(factor), Complex<Real>>) {
        maps_.write_complex(op, factor, x, y);
      } else {
        for (int i = 0; i < y.lines; ++i) WriteInF64(op, factor, x.line(i), y.line(i), y.width);
      }
    });
  }

  template <typename Factor>
  static void WriteInF64(Op op, Factor factor, const Real* x, Real* y, int parts) {
    for (int re = 0, im = E::kParts - 1; re < parts; re += E::kParts, im += E::kParts) {
      const Complex<Real> old = {y[re], y[im]};
      const Number value = op == Op::kScal ? Times(factor, old)
                                           : TimesPlus(factor, Complex<Real>{x[re], x[im]}, old);
      y[im] = ToWorking<E>(value.im);
      y[re] = ToWorking<E>(value.re);
    }
  }

  // False, with nothing done, if some alpha has to be applied in f64.
  bool WriteColumns(Op op, const Numbers& alphas, const Block<Real>& x) const {
    std::array<Real, kMaxGroup * E::kParts> factors;
    for (int i = 0; i < parts_.width; ++i) {
      const double alpha = alphas.RealAt(i / E::kParts);
      if (sizeof(Real) == 4 && !IsInF32Range(alpha)) return false;
      factors[i] = static_cast<Real>(alpha);
    }
    maps_.write_columns(op, factors.data(), x, parts_);
    return true;
  }

  const Maps<Real>& maps_ = Maps<Real>::Get(E::kComplex);
  Window window_;
  Block<Real> parts_;
  std::vector<Part> gathered_;
  std::vector<Real> widened_;
  bool changed_ = false;
};

}  // namespace blasd::kernels::cpu
