#include <array>

#include "kernels/hip/block.h"
#include "kernels/hip/device.h"
#include "kernels/hip/finish.h"
#include "kernels/hip/kernels.h"
#include "kernels/hip/sweep.h"

namespace blasd::kernels {

#ifndef TUNE_BOUND
#define TUNE_BOUND kMaxThreads
#endif

template <DType kType, bool kPaired>
__global__ void __launch_bounds__(TUNE_BOUND) SweepKernel(RunTable* table, int launch) {
  Block::ForEachUnit(table, launch, /*finishing=*/false,
                     [](int64_t unit) { UnitSweeper<kType, kPaired>(unit).Run(); });
}

template <DType kType>
__global__ void __launch_bounds__(kMaxThreads) FinishKernel(RunTable* table, int launch) {
  Block::ForEachUnit(table, launch, /*finishing=*/true,
                     [](int64_t unit) { FinishUnit<kType>(unit); });
}

namespace {

template <DType kType>
Kernel KernelOfType(KernelKind kind) {
  // Partial results depend only on the working precision, so the 16-bit types share f32's.
  constexpr DType kFinishType = SizeOf(kType) == 2 ? DType::kF32 : kType;
  if (kind == KernelKind::kFinish) return FinishKernel<kFinishType>;
  return kind == KernelKind::kSweep ? SweepKernel<kType, false> : SweepKernel<kType, true>;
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

}  // namespace blasd::kernels
