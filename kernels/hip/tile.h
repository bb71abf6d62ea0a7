// A lane's share of an item, held in registers, and its way to and from memory.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "kernels/element.h"
#include "kernels/hip/device.h"
#include "kernels/number.h"
#include "kernels/pass.h"

namespace blasd::kernels {

// Which of an item's elements a lane holds. They come in runs of one 16-byte vector, with the other
// lanes' runs in between.
struct Reach {
  int64_t first;    // The position of element 0. It is negative before an unaligned item's start.
  int pitch_shift;  // A lane's runs start 2^pitch_shift positions apart.
  int begin;        // Elements [begin, end) are in the item. The tile holds zeros for the rest.
  int end;
};

// An item in memory: position i is at `address + i * inc`.
struct Line {
  uintptr_t address;
  int64_t inc;
};

template <DType kType, bool kOfPair>
class Tile {
 public:
  using E = Element<kType>;
  using Bits = typename E::Bits;
  using Real = typename E::Real;
  // A register. It holds two 16-bit parts.
  using Word = std::conditional_t<sizeof(Bits) == 8, uint64_t, uint32_t>;

  static constexpr bool kPaired = kOfPair;
  static constexpr int kVectors = VectorsPerLane(kPaired);
  static constexpr bool kPacked = sizeof(Bits) == 2;
  static constexpr int kRun = kVectorBytes / E::kBytes;
  static constexpr int kElements = kVectors * kRun;
  static constexpr int kParts = kElements * E::kParts;
  static constexpr int kWords = kVectors * kVectorBytes / sizeof(Word);

  static BLASD_DEVICE Reach ReachFrom(int64_t first, int64_t n, int lane_shift) {
    constexpr int kRunShift = std::countr_zero(unsigned{kRun});
    const int pitch_shift = lane_shift + kRunShift;
    const auto left =
        static_cast<int>(Least<int64_t>(Greatest<int64_t>(n - first, 0), kVectors << pitch_shift));
    const int runs = left >> pitch_shift;
    const int end = runs * kRun + Least(left - (runs << pitch_shift), kRun);
    return {first, pitch_shift, first < 0 ? Least(static_cast<int>(-first), end) : 0, end};
  }

  static BLASD_DEVICE int64_t Position(const Reach& reach, int element) {
    const auto k = static_cast<uint32_t>(element);
    return reach.first + (((k / kRun) << reach.pitch_shift) + k % kRun);
  }

  BLASD_DEVICE Word word(int index) const { return words_[index]; }

  BLASD_DEVICE Bits bits(int part) const {
    if constexpr (kPacked) return static_cast<Bits>(words_[part / 2] >> (part % 2 * 16));
    return words_[part];
  }

  BLASD_DEVICE Real part(int part) const {
    if constexpr (kType == DType::kF16) return __half2float(__ushort_as_half(bits(part)));
    return E::Widen(bits(part));
  }

  BLASD_DEVICE Complex<Real> Get(int element) const {
    if constexpr (E::kComplex) return {part(2 * element), part(2 * element + 1)};
    return {part(element), 0};
  }

  template <typename Wider>
  BLASD_DEVICE void Set(int element, Complex<Wider> value) {
    SetBits(element * E::kParts, Narrow(ToWorking<E>(value.re)));
    if constexpr (E::kComplex) SetBits(2 * element + 1, Narrow(ToWorking<E>(value.im)));
  }

  BLASD_DEVICE void Clear() {
    BLASD_UNROLL
    for (Word& word : words_) word = 0;
  }

  // Issues every load before it uses any. A vector that the item only reaches into is read whole,
  // which is safe since buffers begin and end on vector boundaries.
  BLASD_DEVICE void Load(const Line& line, const Reach& reach) {
    Clear();
    uintptr_t address = line.address + reach.first * line.inc;
    const int64_t pitch = line.inc * (int64_t{1} << reach.pitch_shift);
    if (IsContiguous(line, address)) {
      BLASD_UNROLL
      for (int v = 0; v < kVectors; ++v, address += pitch) {
        if (v * kRun < reach.end) SetVector(v, *InGlobalMemory<const Vector>(address));
      }
      return;
    }
    const Mask mask = MaskOf(reach.begin, reach.end);
    BLASD_UNROLL
    for (int k = 0; k < kElements; ++k) {
      BLASD_UNROLL
      for (int p = 0; p < E::kParts; ++p) {
        if (Has(mask, k)) SetBits(k * E::kParts + p, InGlobalMemory<const Bits>(address)[p]);
      }
      address += Advance(k, line.inc, pitch);
    }
  }

  // Zeroes what is not the item's. It is a step of its own so that it need not wait on each load.
  BLASD_DEVICE void Trim(const Reach& reach) {
    if (reach.begin == 0 && reach.end == kElements) return;
    const Mask mask = MaskOf(reach.begin, reach.end);
    BLASD_UNROLL
    for (int p = 0; p < kParts; ++p) {
      if (!Has(mask, p / E::kParts)) SetBits(p, 0);
    }
  }

  BLASD_DEVICE void Store(const Line& line, const Reach& reach) const {
    const uintptr_t start = line.address + reach.first * line.inc;
    const int64_t pitch = line.inc * (int64_t{1} << reach.pitch_shift);
    Mask mask = MaskOf(reach.begin, reach.end);
    if (IsContiguous(line, start)) {
      uintptr_t address = start;
      BLASD_UNROLL
      for (int v = 0; v < kVectors; ++v, address += pitch) {
        const Mask run = MaskOf(v * kRun, (v + 1) * kRun);
        if ((mask & run) != run) continue;
        *InGlobalMemory<Vector>(address) = GetVector(v);
        mask &= ~run;
      }
    }
    if (mask == 0) return;
    uintptr_t address = start;
    BLASD_UNROLL
    for (int k = 0; k < kElements; ++k) {
      BLASD_UNROLL
      for (int p = 0; p < E::kParts; ++p) {
        if (Has(mask, k)) InGlobalMemory<Bits>(address)[p] = bits(k * E::kParts + p);
      }
      address += Advance(k, line.inc, pitch);
    }
  }

 private:
  static constexpr int kVectorWords = kVectorBytes / sizeof(Word);

  struct alignas(kVectorBytes) Vector {
    Word words[kVectorWords];
  };

  // A bit for each element.
  using Mask = std::conditional_t<(kElements > 32), uint64_t, uint32_t>;

  static BLASD_DEVICE Mask MaskOf(int begin, int end) {
    constexpr int kBits = 8 * sizeof(Mask);
    return begin < end ? ~Mask{0} >> (kBits - (end - begin)) << begin : 0;
  }
  static BLASD_DEVICE bool Has(Mask mask, int element) { return (mask >> element & 1) != 0; }

  static BLASD_DEVICE bool IsContiguous(const Line& line, uintptr_t start) {
    return line.inc == E::kBytes && start % kVectorBytes == 0;
  }

  // The bytes from element k to the next.
  static BLASD_DEVICE int64_t Advance(int k, int64_t inc, int64_t pitch) {
    return k % kRun == kRun - 1 ? pitch - (kRun - 1) * inc : inc;
  }

  static BLASD_DEVICE Bits Narrow(Real real) {
    if constexpr (kType == DType::kF16) return __half_as_ushort(__float2half_rn(real));
    return E::Narrow(real);
  }

  BLASD_DEVICE void SetBits(int part, Bits bits) {
    if constexpr (kPacked) {
      const int shift = part % 2 * 16;
      words_[part / 2] = (words_[part / 2] & ~(Word{0xffff} << shift)) | Word{bits} << shift;
    } else {
      words_[part] = bits;
    }
  }

  BLASD_DEVICE void SetVector(int v, Vector vector) {
    BLASD_UNROLL
    for (int i = 0; i < kVectorWords; ++i) words_[v * kVectorWords + i] = vector.words[i];
  }

  BLASD_DEVICE Vector GetVector(int v) const {
    Vector vector;
    BLASD_UNROLL
    for (int i = 0; i < kVectorWords; ++i) vector.words[i] = words_[v * kVectorWords + i];
    return vector;
  }

  Word words_[kWords];
};

}  // namespace blasd::kernels
