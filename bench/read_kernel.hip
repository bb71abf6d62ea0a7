#include "kernels/hip/device.h"
// The device side must come first.
#include <array>

#include "bench/read_kernel.h"

namespace blasd::bench {

constexpr int kThreads = 256;
constexpr int kLoadsAtOnce = 4;

__global__ void ReadKernel(uint4* data, int rounds) {
  const uint4* next = data + (int64_t{blockIdx.x} * rounds * kLoadsAtOnce * kThreads + threadIdx.x);
  uint4 all = {0, 0, 0, 0};
  for (int round = 0; round < rounds; ++round) {
    BLASD_UNROLL
    for (int i = 0; i < kLoadsAtOnce; ++i, next += kThreads) {
      const uint4 word = *next;
      all = {all.x ^ word.x, all.y ^ word.y, all.z ^ word.z, all.w ^ word.w};
    }
  }
  // Too unlikely to happen, yet the compiler has to keep the loads.
  if (all.x == 1 && all.y == 2 && all.z == 3 && all.w == 4) *data = all;
}

hipError_t EnqueueRead(std::byte* data, int64_t size, int rounds, hipStream_t stream) {
  const auto blocks =
      static_cast<uint32_t>(size / sizeof(uint4) / kThreads / kLoadsAtOnce / rounds);
  std::array<void*, 2> arguments = {&data, &rounds};
  return hipLaunchKernel(reinterpret_cast<void*>(ReadKernel), dim3(blocks), dim3(kThreads),
                         arguments.data(), 0, stream);
}

}  // namespace blasd::bench
