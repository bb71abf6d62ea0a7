// The one place that knows which vendor it is built for. Everything else is written in HIP; for
// NVIDIA, this maps the part of HIP that we use onto CUDA.
#pragma once

#include <cstddef>
#include <cstdint>

#ifdef BLASD_GPU_CUDA

#include <cuda_runtime_api.h>

// NOLINTBEGIN(readability-identifier-naming): the names are HIP's.
using hipDeviceProp_t = cudaDeviceProp;
using hipError_t = cudaError_t;
using hipEvent_t = cudaEvent_t;
using hipGraph_t = cudaGraph_t;
using hipGraphExec_t = cudaGraphExec_t;
using hipGraphNode_t = cudaGraphNode_t;
using hipKernelNodeParams = cudaKernelNodeParams;
using hipStream_t = cudaStream_t;

#define hipSuccess cudaSuccess
#define hipErrorInsufficientDriver cudaErrorInsufficientDriver
#define hipErrorNoDevice cudaErrorNoDevice
#define hipErrorNotReady cudaErrorNotReady
#define hipErrorOutOfMemory cudaErrorMemoryAllocation
#define hipHostMallocDefault cudaHostAllocDefault
#define hipMemcpyDeviceToDevice cudaMemcpyDeviceToDevice
#define hipMemcpyDeviceToHost cudaMemcpyDeviceToHost
#define hipMemcpyHostToDevice cudaMemcpyHostToDevice
#define hipStreamNonBlocking cudaStreamNonBlocking

#define hipDriverGetVersion cudaDriverGetVersion
#define hipEventCreate cudaEventCreate
#define hipEventDestroy cudaEventDestroy
#define hipEventElapsedTime cudaEventElapsedTime
#define hipEventRecord cudaEventRecord
#define hipFree cudaFree
#define hipGetDeviceCount cudaGetDeviceCount
#define hipGetDeviceProperties cudaGetDeviceProperties
#define hipGetErrorString cudaGetErrorString
#define hipGraphAddKernelNode cudaGraphAddKernelNode
#define hipGraphCreate cudaGraphCreate
#define hipGraphDestroy cudaGraphDestroy
#define hipGraphExecDestroy cudaGraphExecDestroy
#define hipGraphInstantiateWithFlags cudaGraphInstantiateWithFlags
#define hipGraphLaunch cudaGraphLaunch
#define hipHostFree cudaFreeHost
#define hipHostMalloc cudaHostAlloc
#define hipLaunchKernel cudaLaunchKernel
#define hipMalloc cudaMalloc
#define hipMemGetInfo cudaMemGetInfo
#define hipMemcpyAsync cudaMemcpyAsync
#define hipMemsetAsync cudaMemsetAsync
#define hipStreamCreateWithFlags cudaStreamCreateWithFlags
#define hipStreamDestroy cudaStreamDestroy
#define hipStreamQuery cudaStreamQuery
#define hipStreamSynchronize cudaStreamSynchronize
// NOLINTEND(readability-identifier-naming)

#else

#include <hip/hip_runtime_api.h>

#endif

// Device code defines this first. Host code is compiled without a GPU compiler.
#ifdef BLASD_DEVICE_CODE

#ifdef BLASD_GPU_CUDA
#include <cuda_fp16.h>
#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];
#else
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>
#endif

// Tiles stay in registers only if everything is inlined and every loop over them unrolled.
#define BLASD_DEVICE __device__ inline __attribute__((always_inline))
#if defined(__CUDACC__) || defined(__HIP__)
#define BLASD_UNROLL _Pragma("unroll")
#else
#define BLASD_UNROLL
#endif

namespace blasd::kernels {

// The widest exchange that every wave has room for.
inline constexpr int kShuffleWidth = 32;

// Every thread of the block must reach each call.
BLASD_DEVICE uint32_t ShuffleXor(uint32_t value, int lane_mask) {
#ifdef BLASD_GPU_CUDA
  return __shfl_xor_sync(0xffffffff, value, lane_mask, kShuffleWidth);
#else
  return __shfl_xor(value, lane_mask, kShuffleWidth);
#endif
}

// The compiler cannot see that an address which came from a table is in global memory.
template <typename T>
BLASD_DEVICE T* InGlobalMemory(uintptr_t address) {
  T* pointer = reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
#ifdef BLASD_GPU_CUDA
  __builtin_assume(__isGlobal(pointer));
#endif
  return pointer;
}

// The smaller, and the larger, of each 16-bit half.
#ifdef BLASD_GPU_CUDA
BLASD_DEVICE uint32_t MinOfHalves(uint32_t a, uint32_t b) { return __vminu2(a, b); }
BLASD_DEVICE uint32_t MaxOfHalves(uint32_t a, uint32_t b) { return __vmaxu2(a, b); }
#else
using Halves = uint16_t __attribute__((vector_size(4)));
BLASD_DEVICE uint32_t MinOfHalves(uint32_t a, uint32_t b) {
  const auto x = __builtin_bit_cast(Halves, a);
  const auto y = __builtin_bit_cast(Halves, b);
  return __builtin_bit_cast(uint32_t, x < y ? x : y);
}
BLASD_DEVICE uint32_t MaxOfHalves(uint32_t a, uint32_t b) { return ~MinOfHalves(~a, ~b); }
#endif

}  // namespace blasd::kernels

#endif
