// A stand-in for the part of HIP's kernel language that blasd uses, for the host's compiler.
// It lacks warpSize, votes and static shared memory on purpose: a kernel that used them would not
// be safe at every wave width, or could not be checked here.
#pragma once

#include <hip/hip_runtime_api.h>

#include <bit>
#include <cstddef>
#include <cstdint>
#include <source_location>
#include <utility>

namespace blasd::stand_in {

std::byte* SharedMemory();
int WaveWidth();

}  // namespace blasd::stand_in

#define __global__
#define __device__
#define __launch_bounds__(threads)
#define HIP_DYNAMIC_SHARED(type, name) \
  type* const name = reinterpret_cast<type*>(::blasd::stand_in::SharedMemory());

// One fiber runs at a time in the whole process, so these need no copies and the atomics no locks.
inline dim3 threadIdx;
inline dim3 blockIdx;
inline dim3 blockDim;
inline dim3 gridDim;

template <typename T>
T atomicAdd(T* address, T value) {
  return std::exchange(*address, *address + value);
}

template <typename T>
T atomicExch(T* address, T value) {
  return std::exchange(*address, value);
}

inline uint32_t atomicInc(uint32_t* address, uint32_t last) {
  return std::exchange(*address, *address >= last ? 0 : *address + 1);
}

template <typename T>
T atomicMax(T* address, T value) {
  return *address < value ? std::exchange(*address, value) : *address;
}

// Blocks run one after another, and see all that earlier ones wrote.
inline void __threadfence() {}
inline void __threadfence_system() {}

inline int __clz(int bits) { return std::countl_zero(static_cast<uint32_t>(bits)); }

void __syncthreads(std::source_location site = std::source_location::current());
int __all(int predicate, std::source_location site = std::source_location::current());
uint32_t __shfl_xor(uint32_t value, int lane_mask, int width = blasd::stand_in::WaveWidth(),
                    std::source_location site = std::source_location::current());
