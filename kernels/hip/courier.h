// Carries a small run's table to the device, and its results back, from inside its graph. The run
// is then one call to the driver, and the host sees its end without making any.
#pragma once

#include <cstdint>

#include "kernels/hip/device.h"
#include "kernels/hip/tile.h"
#include "kernels/pass.h"

namespace blasd::kernels {

// Copies the thread's share of bytes [begin, end) of a table.
BLASD_DEVICE void Carry(const RunTable* from, RunTable* to, int begin, int end) {
  for (int i = begin / kVectorBytes + static_cast<int>(threadIdx.x); i * kVectorBytes < end;
       i += kBlockThreads) {
    reinterpret_cast<Vector*>(to)[i] = reinterpret_cast<const Vector*>(from)[i];
  }
}

BLASD_DEVICE void Fetch(const RunTable* on_host) {
  // Most tables end within the first vector of each thread. Asking for that before the size is
  // known saves a trip over the bus.
  const Vector first = reinterpret_cast<const Vector*>(on_host)[threadIdx.x];
  const Route route = on_host->route;
  reinterpret_cast<Vector*>(route.on_device)[threadIdx.x] = first;
  Carry(on_host, route.on_device, kBlockThreads * kVectorBytes, route.in_end);
}

BLASD_DEVICE void Deliver(const RunTable* on_device) {
  const Route route = on_device->route;
  Carry(on_device, route.on_host, route.out_begin, route.out_end);
  __threadfence_system();
  __syncthreads();
  if (threadIdx.x == 0) static_cast<volatile uint32_t&>(route.on_host->route.delivered) = 1;
}

}  // namespace blasd::kernels
