#include "kernels/hip/device.h"
// The device side must come first.
#include <array>
#include <cstdio>

#include "tests/operating/wild_kernel.h"

namespace blasd {

__global__ void WildKernel(uintptr_t address) { *reinterpret_cast<volatile int*>(address) = 1; }

void RunWildKernel() {
  uintptr_t address = 16;
  std::array<void*, 1> arguments = {&address};
  hipError_t error = hipLaunchKernel(reinterpret_cast<void*>(WildKernel), dim3(1), dim3(64),
                                     arguments.data(), 0, nullptr);
  if (error == hipSuccess) error = hipStreamSynchronize(nullptr);
  std::printf("the wild kernel gave: %s\n", hipGetErrorString(error));
}

}  // namespace blasd
