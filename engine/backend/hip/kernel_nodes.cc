#include "engine/backend/hip/kernel_nodes.h"

#include <algorithm>
#include <array>

#include "blasd/error.h"
#include "engine/backend/hip/card.h"

namespace blasd::engine::hip {
namespace {

// Room on the card that a large launch leaves, so that a small one need not wait for its end.
constexpr int kSpareBlocks = 2;

// Blocks take their work from a shared counter, so a grid needs no more of them than fit on the
// card at once.
absl::StatusOr<uint32_t> GridFor(const kernels::Launch& launch, int processors) {
  // AMD's limit, kept on NVIDIA too so that it cannot be broken unseen.
  if (uint64_t{launch.blocks} * kernels::kBlockThreads > UINT32_MAX) {
    return Fail(Error::kInternalError, "a grid of ", launch.blocks, " blocks is too large");
  }
  // Each processor holds at least one, so a small launch need not ask.
  if (int64_t{launch.blocks} <= processors - kSpareBlocks) return launch.blocks;
  int resident = 0;
  BLASD_RETURN_IF_ERROR(Check(hipOccupancyMaxActiveBlocksPerMultiprocessor(
                                  &resident, reinterpret_cast<void*>(kernels::KernelFor(launch)),
                                  kernels::ThreadsOf(launch.kind), kernels::SharedBytesFor(launch)),
                              "sizing a grid"));
  return std::min<uint32_t>(launch.blocks, std::max(resident * processors - kSpareBlocks, 1));
}

absl::Status WithKernel(kernels::Kernel function, kernels::GpuTable* table, int index, dim3 grid,
                        int threads, uint32_t shared_bytes, UseKernel use) {
  std::array<void*, 2> arguments = {&table, &index};
  // By name, since the vendors order the fields differently.
  hipKernelNodeParams kernel{};
  kernel.func = reinterpret_cast<void*>(function);
  kernel.gridDim = grid;
  kernel.blockDim = dim3(threads);
  kernel.sharedMemBytes = shared_bytes;
  kernel.kernelParams = arguments.data();
  return use(kernel);
}

}  // namespace

absl::Status ForEachKernel(std::span<const kernels::Launch> launches, kernels::GpuTable* table,
                           uint32_t rows, int processors, UseKernel use) {
  for (int index = 0; index < std::ssize(launches); ++index) {
    const kernels::Launch& launch = launches[index];
    BLASD_RETURN_IF_ERROR(AllowSharedBytes(reinterpret_cast<void*>(kernels::KernelFor(launch)),
                                           kernels::SharedBytesFor(launch)));
    BLASD_ASSIGN_OR_RETURN(const uint32_t blocks, GridFor(launch, processors));
    BLASD_RETURN_IF_ERROR(WithKernel(kernels::KernelFor(launch), table, index, dim3(blocks, rows),
                                     kernels::ThreadsOf(launch.kind),
                                     kernels::SharedBytesFor(launch), use));
  }
  return absl::OkStatus();
}

absl::Status WithCopyKernel(kernels::Kernel kernel, kernels::GpuTable* table, uint32_t rows,
                            UseKernel use) {
  return WithKernel(kernel, table, /*index=*/0, dim3(1, rows), kernels::kBlockThreads,
                    /*shared_bytes=*/0, use);
}

absl::Status LaunchKernel(const hipKernelNodeParams& kernel, hipStream_t stream) {
  return Check(hipLaunchKernel(kernel.func, kernel.gridDim, kernel.blockDim, kernel.kernelParams,
                               kernel.sharedMemBytes, stream),
               "launching a kernel");
}

}  // namespace blasd::engine::hip
