#include <array>

#include "kernels/hip/block.h"
#include "kernels/hip/courier.h"
#include "kernels/hip/device.h"
#include "kernels/hip/kernels.h"
#include "kernels/hip/short_sweep.h"
#include "kernels/hip/sweep.h"
#include "kernels/hip/units.h"

namespace blasd::kernels {

// The fewest with which a kernel's common paths do not spill. Reads need all the warps that they
// can get to keep enough bytes in flight, yet one spill in the loop costs 8% (H200).
constexpr int RegistersFor(KernelKind kind) {
  if (kind == KernelKind::kRead || kind == KernelKind::kShort) return 64;
  return kind == KernelKind::kWrite ? 80 : 128;
}

BLASD_DEVICE RunTable* TableOfRow(RunTable* first) {
  const uint32_t offset = blockIdx.y * uint32_t{kTableStride};  // With 64 bits, more kernels spill.
  return reinterpret_cast<RunTable*>(reinterpret_cast<std::byte*>(first) + offset);
}

template <DType kType, KernelKind kKind>
__global__ void BLASD_LAUNCH_BOUNDS(kBlockThreads, RegistersFor(kKind))
    SweepKernel(RunTable* tables, int launch) {
  if constexpr (kKind == KernelKind::kShort) {
    RunBlock<ShortSweeper<kType>>(TableOfRow(tables), launch);
  } else {
    RunBlock<UnitSweeper<kType, kKind>>(TableOfRow(tables), launch);
  }
}

__global__ void FetchKernel(RunTable* tables, int /*launch*/) { Fetch(TableOfRow(tables)); }
__global__ void DeliverKernel(RunTable* tables, int /*launch*/) { Deliver(TableOfRow(tables)); }

namespace {

template <DType kType>
Kernel KernelOfType(KernelKind kind) {
  if (kind == KernelKind::kRead) return SweepKernel<kType, KernelKind::kRead>;
  if (kind == KernelKind::kShort) return SweepKernel<kType, KernelKind::kShort>;
  if (kind == KernelKind::kWrite) return SweepKernel<kType, KernelKind::kWrite>;
  if (kind == KernelKind::kWide) return SweepKernel<kType, KernelKind::kWide>;
  return SweepKernel<kType, KernelKind::kPaired>;
}

}  // namespace

Kernel KernelFor(const Launch& launch) {
  // In the order of DType.
  constexpr std::array kByType = {KernelOfType<DType::kF16>, KernelOfType<DType::kBf16>,
                                  KernelOfType<DType::kF32>, KernelOfType<DType::kF64>,
                                  KernelOfType<DType::kC64>, KernelOfType<DType::kC128>};
  return kByType[static_cast<int>(launch.type)](launch.kind);
}

uint32_t SharedBytesFor(const Launch& launch) { return sizeof(BlockState) + launch.shared_bytes; }

Kernel Fetcher() { return FetchKernel; }
Kernel Deliverer() { return DeliverKernel; }

}  // namespace blasd::kernels
