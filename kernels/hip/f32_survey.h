// Answers what Magnitudes does, for a share of a short f32 item, in half the instructions.
//
// An f32 is its own register and its square cannot overflow in f64, so one loop finds the bounds,
// the peak and the norm. Rarer questions load the share again.
#pragma once

#include <cfloat>
#include <cmath>
#include <cstdint>

#include "kernels/hip/device.h"
#include "kernels/hip/short_share.h"
#include "kernels/hip/tile.h"
#include "kernels/partial.h"
#include "kernels/pass.h"

namespace blasd::kernels {

template <typename Share>
class F32Survey {
  template <typename Ask>
  BLASD_DEVICE auto AskAgain(Ask ask) const {
    Share share = share_.Afresh();
    ShortTile<DType::kF32> tile(share.segment().vectors);
    return ask(share.Survey(tile));
  }

 public:
  BLASD_DEVICE explicit F32Survey(Share& share) : share_(share) {
    share.Open([&](auto next) { AddFrom<0>(next); });
  }

  BLASD_DEVICE bool AllNormal() const { return smallest_ >= FLT_MIN && AllFinite(); }
  BLASD_DEVICE Squares<float> SumOfSquares() const { return {{squares_}}; }

  BLASD_DEVICE Census TakeCensus() const {
    return AskAgain([](const auto& magnitudes) { return magnitudes.TakeCensus(); });
  }

  BLASD_DEVICE PlainSum Sum() const {
    return AskAgain([](const auto& magnitudes) { return magnitudes.Sum(); });
  }

  BLASD_DEVICE Extreme<float> FindExtreme(Op op) const {
    if (op != Op::kIamax || !AllFinite()) {
      return AskAgain([&](const auto& magnitudes) { return magnitudes.FindExtreme(op); });
    }
    if (share_.reach().end() == 0) return {};
    const auto position = static_cast<int>(share_.reach().Position(first_largest_));
    return {BitCast<uint32_t>(largest_), Greatest(position, 0)};
  }

 private:
  using R = Reach<DType::kF32>;

  // Every load is issued on the way down, and used on the way back. Two loops that each stopped
  // early would hide from the compiler which registers are in use.
  template <int kVector, typename Next>
  BLASD_DEVICE void AddFrom(Next next) {
    const Vector vector = next(kVector, 0);
    if constexpr (kVector + 1 < kVectorsPerLane) {
      if (kVector + 1 < vectors_) AddFrom<kVector + 1>(next);
    }
    if (kVector > 0 && kVector < whole_vectors_) {
      Add(vector, kVector, 0, R::kElements);
    } else {
      // Otherwise the loads' tests are kept for this, packed into a register bit by bit.
      Add(vector, kVector, share_.reach().begin(), Opaque(share_.reach().end()));
    }
  }

  BLASD_DEVICE void Add(const Vector& vector, int v, int begin, int end) {
    BLASD_UNROLL
    for (int k = (v + 1) * R::kRun - 1; k >= v * R::kRun; --k) {
      const bool held = R::Holds(k, begin, end);
      const float x = held ? std::fabs(BitCast<float>(vector.words[k % R::kRun])) : 0;
      if (held) smallest_ = std::fmin(smallest_, x);
      if (x >= largest_) first_largest_ = k;
      largest_ = std::fmax(largest_, x);
      squares_ = std::fma(double{x}, double{x}, squares_);
    }
  }

  // A NaN loses every comparison, and shows only in the sum.
  BLASD_DEVICE bool AllFinite() const { return squares_ < INFINITY; }

  const Share& share_;
  int vectors_ = share_.segment().vectors;
  int whole_vectors_ = share_.segment().whole_vectors;
  float smallest_ = 1;
  float largest_ = 0;
  int first_largest_ = 0;
  double squares_ = 0;
};

}  // namespace blasd::kernels
