// A run is the elements that a lane takes from shared memory in one turn of a loop.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/element.h"
#include "kernels/geometry.h"
#include "kernels/hip/device.h"
#include "kernels/hip/elements.h"
#include "kernels/hip/tile.h"

namespace blasd::kernels {

enum class RunKind : uint8_t {
  kPacket,
  kUnaligned,  // As many neighbours as a packet has, which start anywhere.
  kGathered,   // As many elements, at any distance.
  kSingle,
  kWholeItem,  // All of an item of up to kFewElements, and then zeros.
};

// Such an item takes longer to loop over than to work on. 64-bit data has at most
// CompensatedSum::kChain parts in a run.
template <DType kType>
inline constexpr int kFewElements = kType == DType::kC128 ? 2 : 4;

template <DType kType>
constexpr int LengthOfRun(RunKind kind) {
  if (kind == RunKind::kWholeItem) return kFewElements<kType>;
  return kind == RunKind::kSingle ? 1 : kPacketBytes / SizeOf(kType);
}

// Gathered 16-bit elements are packed in pairs, which halves the work on their bounds.
template <DType kType, RunKind kKind>
using RunOf = Elements<kType, kKind == RunKind::kPacket || kKind == RunKind::kGathered,
                       LengthOfRun<kType>(kKind)>;

// Calls `use(part, address)` for the run's parts. Unless it is kUnaligned, its elements are `step`
// bytes apart. A kWholeItem has `n` of them, which is at least 1.
template <DType kType, RunKind kKind, typename Use>
BLASD_DEVICE void ForEachPartOfRun(std::byte* address, int step, int n, Use use) {
  using E = Element<kType>;
  BLASD_UNROLL
  for (int k = 0; k < RunOf<kType, kKind>::kCount; ++k) {
    BLASD_UNROLL
    for (int p = 0; p < E::kParts; ++p) {
      if (kKind == RunKind::kWholeItem && k > 0 && k >= n) continue;
      use(k * E::kParts + p, reinterpret_cast<typename E::Bits*>(address) + p);
    }
    address += kKind == RunKind::kUnaligned ? E::kBytes : step;
  }
}

template <DType kType, RunKind kKind>
BLASD_DEVICE RunOf<kType, kKind> LoadRun(std::byte* address, int step, int n) {
  if constexpr (kKind == RunKind::kPacket) {
    return BitCast<RunOf<kType, kKind>>(*reinterpret_cast<const Packet*>(address));
  } else {
    RunOf<kType, kKind> run = {};
    ForEachPartOfRun<kType, kKind>(address, step, n,
                                   [&](int part, const auto* from) { run.bits[part] = *from; });
    return run;
  }
}

template <DType kType, RunKind kKind>
BLASD_DEVICE void StoreRun(const RunOf<kType, kKind>& run, std::byte* address, int step, int n) {
  if constexpr (kKind == RunKind::kPacket) {
    *reinterpret_cast<Packet*>(address) = BitCast<Packet>(run);
  } else {
    ForEachPartOfRun<kType, kKind>(address, step, n,
                                   [&](int part, auto* to) { *to = run.bits[part]; });
  }
}

}  // namespace blasd::kernels
