// The reproducible sums that a lane takes over a few elements, of any size.
#pragma once

#include <cstdint>

#include "kernels/addend.h"
#include "kernels/binned_sum.h"
#include "kernels/hip/device.h"

namespace blasd::kernels {

// One sum of `Terms` for each part of the result.
template <typename Terms>
struct LaneBins {
  DigitSums parts[Terms::kSums];

  // Calls `use(part, addend)` for each addend of a run of Elements. Only a product looks at y, and
  // it first multiplies x's imaginary parts by `sign`.
  template <typename Run, typename Use>
  static BLASD_DEVICE void ForEachAddend(const Run& x, const Run& y, typename Run::Real sign,
                                         Use use) {
    BLASD_UNROLL
    for (int i = 0; i < Run::kCount * Terms::kPerElement; ++i) {
      const int k = i / Terms::kPerElement;
      BLASD_UNROLL
      for (int part = 0; part < Terms::kSums; ++part) {
        use(part,
            Terms::Get({x.Get(k).re, sign * x.Get(k).im}, y.Get(k), part, i % Terms::kPerElement));
      }
    }
  }

  // For a run whose digits are in the `kBins` from the top down, or else below all that are kept.
  template <int kBins = kKeptBins, typename Run>
  BLASD_DEVICE void AddDigits(const Run& x, const Run& y, typename Run::Real sign) {
    ForEachAddend(x, y, sign, [&](int part, const auto& addend) {
      const BiasedDigits digits = addend.DigitsFrom(parts[part].top);
      BLASD_UNROLL
      for (int bin = 0; bin < kBins; ++bin) {
        parts[part].of_bin[bin] += digits.of_bin[bin] - kDigitBias;
      }
    });
  }

  // For any run. It first raises the top bins as far as the run needs.
  template <typename Run>
  BLASD_DEVICE void Add(const Run& x, const Run& y, typename Run::Real sign) {
    int keys[Terms::kSums] = {};
    ForEachAddend(x, y, sign, [&](int part, const auto& addend) {
      keys[part] = Greatest(keys[part], addend.key());
      parts[part].values += addend.value;
    });
    BLASD_UNROLL
    for (int part = 0; part < Terms::kSums; ++part) {
      DigitSums& sums = parts[part];
      const int top = Terms::Type::BinOf(keys[part]);
      BLASD_UNROLL
      for (int step = 0; step < kKeptBins; ++step) ShiftBinsIf(sums.top + step < top, sums.of_bin);
      sums.top = Greatest(sums.top, top);
    }
    AddDigits(x, y, sign);
  }
};

// The state of a reduction of kTerm, from one sum for each part of its result.
template <Term kTerm, int kParts>
BLASD_DEVICE auto StateOf(const DigitSums (&parts)[kParts]) {
  if constexpr (kTerm == Term::kSquare) {
    return BinnedSquares{BinnedSum(parts[0])};
  } else if constexpr (kParts == 2) {
    return ComplexBinnedSum{BinnedSum(parts[0]), BinnedSum(parts[1])};
  } else {
    return BinnedSum(parts[0]);
  }
}

template <Term kTerm, typename Run>
BLASD_DEVICE auto SumRunInBins(const Run& x, const Run& y, typename Run::Real sign = 1) {
  LaneBins<Addends<typename Run::E, kTerm, int>> bins;
  bins.Add(x, y, sign);
  return StateOf<kTerm>(bins.parts);
}

}  // namespace blasd::kernels
