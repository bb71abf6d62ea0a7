// A stretch of each item of a group, small enough to stay in cache, and the writes to it.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <vector>

#include "kernels/cpu/item_group.h"
#include "kernels/cpu/maps.h"
#include "kernels/cpu/matrix.h"
#include "kernels/element.h"
#include "kernels/write.h"

namespace blasd::kernels::cpu {

// Element i of a line is `line * line_step + i * step` bytes from `start`.
struct StridedMatrix {
  std::byte* start = nullptr;
  int64_t line_step = 0;
  int64_t step = 0;
  int lines = 0;
  int elements = 0;  // In a line.
  // Each item is a column, rather than a line, so that a vector holds one element of many items.
  bool transposed = false;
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

  const Matrix<Real>& parts() const { return parts_; }
  bool transposed() const { return memory_.transposed; }
  int size() const { return memory_.lines * memory_.elements; }

  // Unless `read`, the content is left undefined.
  void Load(const StridedMatrix& memory, bool read) {
    memory_ = memory;
    changed_ = false;
    if constexpr (kNative) {
      parts_ = Stored();
    } else {
      parts_ = {Room(widened_, size()), memory.elements, memory.lines, memory.elements};
    }
    if (!read) return;
    if (!IsContiguous()) MoveElements</*kToMemory=*/false>();
    if constexpr (!kNative) Conversions::Get(kType).widen(Stored(), parts_.start);
  }

  // Has the next loop fetch its part of the next tile, if that follows this one in memory.
  void TakeTurn(int turn, int turns) {
    if (!kNative || !IsContiguous() || transposed() || (parts_.lines > 1 && !parts_.dense()))
      return;
    parts_.ahead = Lookahead::ForTurn(parts_.start, int64_t{size()} * E::kBytes, turn, turns);
  }

  // Writes to contiguous elements reach memory without this.
  void Store() {
    if (changed_ && !IsContiguous()) MoveElements</*kToMemory=*/true>();
  }

  // Only a paired operation looks at `x`.
  void Write(const StepHeader& step, const Numbers& alphas, const Tile& x) {
    const Op op = step.op;
    const bool shared = op == Op::kCopy || alphas.stride == 0;
    if (size() == 0 || (shared && ChangesNothing(op, alphas[0]))) return;
    changed_ = true;
    const Matrix<Real>& from = op == Op::kScal ? parts_ : x.parts_;
    if (shared && from.dense() && parts_.dense()) {
      WriteMatrix(step, alphas[0], from.Joined(), parts_.Joined());
    } else if (shared) {
      WriteMatrix(step, alphas[0], from, parts_);
    } else if (!transposed()) {
      for (int item = 0; item < parts_.lines; ++item) {
        WriteMatrix(step, alphas[item], from.OneLine(item), parts_.OneLine(item));
      }
    } else if (step.complex_inputs || !WriteColumns(op, alphas, from)) {
      for (int item = 0; item < memory_.elements; ++item) {
        WriteMatrix(step, alphas[item], Column(from, item), Column(parts_, item));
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

  bool IsContiguous() const { return memory_.step == E::kBytes; }

  // The parts in their own format: in memory, or gathered from it.
  Matrix<Part> Stored() {
    const int width = memory_.elements * E::kParts;
    if (!IsContiguous())
      return {Room(gathered_, int64_t{size()} * E::kParts), width, memory_.lines, width};
    return {reinterpret_cast<Part*>(memory_.start), memory_.line_step / int64_t{sizeof(Part)},
            memory_.lines, width};
  }

  template <bool kToMemory>
  void MoveElements() {
    const StridedMatrix memory = memory_;
    auto* copy = reinterpret_cast<std::byte*>(Stored().start);
    for (int line = 0; line < memory.lines; ++line) {
      std::byte* element = memory.start + line * memory.line_step;
#pragma GCC unroll 8
      for (int i = 0; i < memory.elements; ++i, element += memory.step, copy += E::kBytes) {
        std::memcpy(kToMemory ? element : copy, kToMemory ? copy : element, E::kBytes);
      }
    }
  }

  static Matrix<Real> Column(const Matrix<Real>& matrix, int64_t item) {
    return {matrix.start + item * E::kParts, matrix.pitch, matrix.lines, E::kParts};
  }

  void WriteMatrix(const StepHeader& step, Number alpha, const Matrix<Real>& x,
                   const Matrix<Real>& y) const {
    ForEachFactor<E>(alpha, step.extended,
                     [&](Number factor) { Apply(step.op, factor, step.complex_inputs, x, y); });
  }

  void Apply(Op op, Number alpha, bool complex_alpha, const Matrix<Real>& x,
             const Matrix<Real>& y) const {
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

  // False, with nothing done, if some alpha is out of the range of the working precision.
  bool WriteColumns(Op op, const Numbers& alphas, const Matrix<Real>& x) const {
    std::array<Real, kMaxGroup * E::kParts> factors;
    for (int i = 0; i < parts_.width; ++i) {
      const auto [alpha, extension] = alphas[i / E::kParts];
      if (extension != 0 || (sizeof(Real) == 4 && !IsInF32Range(alpha))) return false;
      factors[i] = static_cast<Real>(alpha);
    }
    maps_.write_columns(op, factors.data(), x, parts_);
    return true;
  }

  const Maps<Real>& maps_ = Maps<Real>::Get(E::kComplex);
  StridedMatrix memory_;
  Matrix<Real> parts_;
  std::vector<Part> gathered_;
  std::vector<Real> widened_;
  bool changed_ = false;
};

}  // namespace blasd::kernels::cpu
