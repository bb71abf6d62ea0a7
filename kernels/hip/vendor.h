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
using hipMemcpyKind = cudaMemcpyKind;
using hipPointerAttribute_t = cudaPointerAttributes;
using hipStream_t = cudaStream_t;
using hipStreamCaptureMode = cudaStreamCaptureMode;
using hipStreamCaptureStatus = cudaStreamCaptureStatus;
using hipUserObject_t = cudaUserObject_t;

#define hipSuccess cudaSuccess
#define hipErrorContextIsDestroyed cudaErrorContextIsDestroyed
#define hipErrorInsufficientDriver cudaErrorInsufficientDriver
#define hipErrorInvalidHandle cudaErrorInvalidResourceHandle
#define hipErrorInvalidValue cudaErrorInvalidValue
#define hipErrorNoDevice cudaErrorNoDevice
#define hipErrorNotReady cudaErrorNotReady
#define hipErrorOutOfMemory cudaErrorMemoryAllocation
#define hipErrorStreamCaptureImplicit cudaErrorStreamCaptureImplicit
#define hipEventDefault cudaEventDefault
#define hipEventDisableTiming cudaEventDisableTiming
#define hipGraphUserObjectMove cudaGraphUserObjectMove
#define hipHostMallocCoherent 0U  // It always is.
#define hipHostMallocDefault cudaHostAllocDefault
#define hipHostMallocMapped cudaHostAllocMapped
#define hipMemcpyDeviceToDevice cudaMemcpyDeviceToDevice
#define hipMemcpyDeviceToHost cudaMemcpyDeviceToHost
#define hipMemcpyHostToDevice cudaMemcpyHostToDevice
#define hipStreamCaptureModeRelaxed cudaStreamCaptureModeRelaxed
#define hipStreamCaptureStatusActive cudaStreamCaptureStatusActive
#define hipStreamCaptureStatusNone cudaStreamCaptureStatusNone
#define hipStreamNonBlocking cudaStreamNonBlocking
#define hipUserObjectNoDestructorSync cudaUserObjectNoDestructorSync

#define hipDeviceGetStreamPriorityRange cudaDeviceGetStreamPriorityRange
#define hipDeviceSynchronize cudaDeviceSynchronize
#define hipDriverGetVersion cudaDriverGetVersion
#define hipEventCreateWithFlags cudaEventCreateWithFlags
#define hipEventDestroy cudaEventDestroy
#define hipEventElapsedTime cudaEventElapsedTime
#define hipEventQuery cudaEventQuery
#define hipEventRecord cudaEventRecord
#define hipFree cudaFree
#define hipGetDevice cudaGetDevice
#define hipGetDeviceCount cudaGetDeviceCount
#define hipGetDeviceProperties cudaGetDeviceProperties
#define hipGetErrorString cudaGetErrorString
#define hipGetLastError cudaGetLastError
#define hipGraphAddEventRecordNode cudaGraphAddEventRecordNode
#define hipGraphAddKernelNode cudaGraphAddKernelNode
#define hipGraphCreate cudaGraphCreate
#define hipGraphDestroy cudaGraphDestroy
#define hipGraphExecDestroy cudaGraphExecDestroy
#define hipGraphInstantiateWithFlags cudaGraphInstantiateWithFlags
#define hipGraphLaunch cudaGraphLaunch
#define hipGraphRetainUserObject cudaGraphRetainUserObject
#define hipHostFree cudaFreeHost
#define hipHostGetDevicePointer cudaHostGetDevicePointer
#define hipHostMalloc cudaHostAlloc
#define hipLaunchKernel cudaLaunchKernel
#define hipMalloc cudaMalloc
#define hipMemGetInfo cudaMemGetInfo
#define hipMemcpy2DAsync cudaMemcpy2DAsync
#define hipMemcpyAsync cudaMemcpyAsync
#define hipMemsetAsync cudaMemsetAsync
#define hipOccupancyMaxActiveBlocksPerMultiprocessor cudaOccupancyMaxActiveBlocksPerMultiprocessor
#define hipPointerGetAttributes cudaPointerGetAttributes
#define hipSetDevice cudaSetDevice
#define hipStreamCreateWithFlags cudaStreamCreateWithFlags
#define hipStreamCreateWithPriority cudaStreamCreateWithPriority
#define hipStreamDestroy cudaStreamDestroy
#define hipStreamGetCaptureInfo_v2 cudaStreamGetCaptureInfo
#define hipStreamIsCapturing cudaStreamIsCapturing
#define hipStreamQuery cudaStreamQuery
#define hipStreamSynchronize cudaStreamSynchronize
#define hipStreamWaitEvent cudaStreamWaitEvent
#define hipThreadExchangeStreamCaptureMode cudaThreadExchangeStreamCaptureMode
#define hipUserObjectCreate cudaUserObjectCreate
#define hipUserObjectRelease cudaUserObjectRelease
// NOLINTEND(readability-identifier-naming)

#define BLASD_HAS_USER_OBJECTS 1

#else

#include <hip/hip_runtime_api.h>

// Whether a graph can own an object of ours, and its instances then do too. HIP 5.2 has no such
// objects, and only from 7 on is an instance known to be a clone, which shares them.
#define BLASD_HAS_USER_OBJECTS (HIP_VERSION_MAJOR >= 7)

#endif

// Device code defines this first. Host code is compiled without a GPU compiler.
#ifdef BLASD_DEVICE_CODE

#ifdef BLASD_GPU_CUDA
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];
#else
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>
#endif

#include "kernels/element.h"

// For a kernel of at most `threads`. On NVIDIA it is also held to `registers` a thread, by claiming
// a block that would fill the register file. AMD's files are larger, and need no such limit.
#ifdef BLASD_GPU_CUDA
#define BLASD_LAUNCH_BOUNDS(threads, registers) __launch_bounds__(65536 / (registers) / 128 * 128)
#else
#define BLASD_LAUNCH_BOUNDS(threads, registers) __launch_bounds__(threads)
#endif

// Tiles stay in registers only if everything is inlined and every loop over them unrolled.
#define BLASD_INLINED __attribute__((always_inline))  // For a large lambda with several callers.
#define BLASD_DEVICE __device__ inline BLASD_INLINED
#if defined(__CUDACC__) || defined(__HIP__)
#define BLASD_UNROLL _Pragma("unroll")
#define BLASD_UNROLL_TWICE _Pragma("unroll 2")
#else
#define BLASD_UNROLL
#define BLASD_UNROLL_TWICE
#endif

namespace blasd::kernels {

// Every thread of the block must reach each call.
template <int kWidth>
BLASD_DEVICE uint32_t ShuffleXor(uint32_t value, int lane_mask) {
#ifdef BLASD_GPU_CUDA
  return __shfl_xor_sync(0xffffffff, value, lane_mask, kWidth);
#else
  return __shfl_xor(value, lane_mask, kWidth);
#endif
}

// Every thread of the block must reach each call.
BLASD_DEVICE bool IsTrueInWholeWave(bool condition) {
#ifdef BLASD_GPU_CUDA
  return __all_sync(0xffffffff, condition) != 0;
#else
  return __all(condition ? 1 : 0) != 0;
#endif
}

// The compiler cannot see that an address which came from a table is in global memory.
template <typename T>
BLASD_DEVICE T* InGlobalMemory(uintptr_t address) {
#ifdef BLASD_GPU_CUDA
  return static_cast<T*>(__cvta_global_to_generic(address));
#elif defined(__HIP_DEVICE_COMPILE__)
  using Global = __attribute__((address_space(1))) T;
  return (T*)reinterpret_cast<Global*>(address);  // Only this form of cast changes the space.
#else
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
#endif
}

// Loads 16 bytes that this block will neither read again nor write.
template <typename Packet>
BLASD_DEVICE Packet LoadOnce(const Packet* address) {
#ifdef BLASD_GPU_CUDA
  // Bypassing L1 and fetching whole lines makes nrm2 8% faster on an H200.
  uint4 v;
  asm volatile("ld.global.L1::no_allocate.L2::128B.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
               : "l"(__cvta_generic_to_global(address)));
  return __builtin_bit_cast(Packet, v);
#else
  return *address;
#endif
}

// Loads an element whose neighbours other threads are about to load. Fetching 256 bytes into L2
// makes scal on columns a fifth faster on an H100.
template <typename Bits>
BLASD_DEVICE Bits LoadWithNeighbours(const Bits* address) {
#if defined(BLASD_GPU_CUDA) && __CUDA_ARCH__ >= 800
  const size_t global = __cvta_generic_to_global(address);
  Bits bits;
  if constexpr (sizeof(Bits) == 2) {
    asm volatile("ld.global.L2::256B.b16 %0, [%1];" : "=h"(bits) : "l"(global));
  } else if constexpr (sizeof(Bits) == 4) {
    asm volatile("ld.global.L2::256B.b32 %0, [%1];" : "=r"(bits) : "l"(global));
  } else {
    asm volatile("ld.global.L2::256B.b64 %0, [%1];" : "=l"(bits) : "l"(global));
  }
  return bits;
#else
  return *address;
#endif
}

// Starts to copy 16 bytes from global to shared memory. They are there, for this thread, after
// AwaitCopiesToShared.
template <typename Packet>
BLASD_DEVICE void CopyToShared(Packet* to, const Packet* from) {
#if defined(BLASD_GPU_CUDA) && __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16;"
               :
               : "r"(static_cast<uint32_t>(__cvta_generic_to_shared(to))),
                 "l"(__cvta_generic_to_global(from))
               : "memory");
#else
  *to = *from;
#endif
}

BLASD_DEVICE void AwaitCopiesToShared() {
#if defined(BLASD_GPU_CUDA) && __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" : : : "memory");
#endif
}

// Starts to bring a line into the L2 cache. The address need not be valid.
BLASD_DEVICE void Prefetch([[maybe_unused]] uintptr_t address) {
#ifdef BLASD_GPU_CUDA
  asm volatile("prefetch.global.L2 [%0];" : : "l"(address));
#endif
}

// Hides where `value` came from. Without it, the compiler works out all that a rare path derives
// from the value ahead of the loop around it, on every tile, and holds that in registers.
template <typename Int32>
BLASD_DEVICE Int32 Opaque(Int32 value) {
#ifdef __HIP_DEVICE_COMPILE__
  asm volatile("" : "+v"(value));
#else
  asm volatile("" : "+r"(value));
#endif
  return value;
}

// The block's dynamic shared memory. Every thread must call it.
BLASD_DEVICE std::byte* SharedMemory() {
  HIP_DYNAMIC_SHARED(uint64_t, memory)
#ifdef BLASD_GPU_CUDA
  // Otherwise the compiler works it out again at each use, from a special register that is slow.
  const auto address = static_cast<uint32_t>(__cvta_generic_to_shared(memory));
  return static_cast<std::byte*>(__cvta_shared_to_generic(__shfl_sync(0xffffffff, address, 0)));
#else
  return reinterpret_cast<std::byte*>(memory);
#endif
}

// These round two numbers to nearest even, and give them in the halves of a word.
BLASD_DEVICE uint32_t RoundToF16Pair(float low, float high) {
#ifdef BLASD_GPU_CUDA
  return BitCast<uint32_t>(__floats2half2_rn(low, high));
#else
  return __half_as_ushort(__float2half_rn(low)) | uint32_t{__half_as_ushort(__float2half_rn(high))}
                                                      << 16;
#endif
}

BLASD_DEVICE uint32_t RoundToBf16Pair(float low, float high) {
#ifdef BLASD_GPU_CUDA
  return BitCast<uint32_t>(__floats2bfloat162_rn(low, high));
#else
  return Bf16Format::Narrow(low) | uint32_t{Bf16Format::Narrow(high)} << 16;
#endif
}

// Integer operations on a word as a whole, or on each of its 16-bit halves.
template <bool kHalves>
struct PartsOfWord {
  static BLASD_DEVICE uint32_t Add(uint32_t a, uint32_t b) { return a + b; }
  static BLASD_DEVICE uint32_t Min(uint32_t a, uint32_t b) { return a < b ? a : b; }
  static BLASD_DEVICE uint32_t Max(uint32_t a, uint32_t b) { return a < b ? b : a; }
  static BLASD_DEVICE uint32_t SignedMin(uint32_t a, uint32_t b) { return IsLess(a, b) ? a : b; }
  static BLASD_DEVICE uint32_t SignedMax(uint32_t a, uint32_t b) { return IsLess(a, b) ? b : a; }
  static BLASD_DEVICE bool IsLess(uint32_t a, uint32_t b) {
    return static_cast<int32_t>(a) < static_cast<int32_t>(b);
  }
};

#ifdef BLASD_GPU_CUDA
template <>
struct PartsOfWord<true> {
  static BLASD_DEVICE uint32_t Add(uint32_t a, uint32_t b) { return __vadd2(a, b); }
  static BLASD_DEVICE uint32_t Min(uint32_t a, uint32_t b) { return __vminu2(a, b); }
  static BLASD_DEVICE uint32_t Max(uint32_t a, uint32_t b) { return __vmaxu2(a, b); }
  static BLASD_DEVICE uint32_t SignedMin(uint32_t a, uint32_t b) { return __vmins2(a, b); }
  static BLASD_DEVICE uint32_t SignedMax(uint32_t a, uint32_t b) { return __vmaxs2(a, b); }
};
#else
template <>
struct PartsOfWord<true> {
  using Unsigned = uint16_t __attribute__((vector_size(4)));
  using Signed = int16_t __attribute__((vector_size(4)));

  template <typename Halves, bool kLarger>
  static BLASD_DEVICE uint32_t Pick(uint32_t a, uint32_t b) {
    const auto x = __builtin_bit_cast(Halves, a);
    const auto y = __builtin_bit_cast(Halves, b);
    return __builtin_bit_cast(uint32_t, kLarger ? (x < y ? y : x) : (x < y ? x : y));
  }

  static BLASD_DEVICE uint32_t Add(uint32_t a, uint32_t b) {
    return __builtin_bit_cast(uint32_t,
                              __builtin_bit_cast(Unsigned, a) + __builtin_bit_cast(Unsigned, b));
  }
  static BLASD_DEVICE uint32_t Min(uint32_t a, uint32_t b) { return Pick<Unsigned, false>(a, b); }
  static BLASD_DEVICE uint32_t Max(uint32_t a, uint32_t b) { return Pick<Unsigned, true>(a, b); }
  static BLASD_DEVICE uint32_t SignedMin(uint32_t a, uint32_t b) {
    return Pick<Signed, false>(a, b);
  }
  static BLASD_DEVICE uint32_t SignedMax(uint32_t a, uint32_t b) {
    return Pick<Signed, true>(a, b);
  }
};
#endif

}  // namespace blasd::kernels

#endif
