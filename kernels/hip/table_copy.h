// Carries a small run's table to the device, and its results back, from inside its graph. The run
// is then one call to the driver, and the host sees its end without making any.
#pragma once

#include <cstdint>

#include "kernels/geometry.h"
#include "kernels/hip/device.h"
#include "kernels/hip/gpu_table.h"
#include "kernels/hip/tile.h"

namespace blasd::kernels {

// Copies the thread's share of bytes [begin, end) of a table.
BLASD_DEVICE void CopyBytes(const GpuTable* from, GpuTable* to, int begin, int end) {
  for (int i = begin / kPacketBytes + static_cast<int>(threadIdx.x); i * kPacketBytes < end;
       i += kBlockThreads) {
    reinterpret_cast<Packet*>(to)[i] = reinterpret_cast<const Packet*>(from)[i];
  }
}

BLASD_DEVICE void CopyTableIn(const GpuTable* on_host) {
  // Most tables end within the first packet of each thread. Asking for that before the size is
  // known saves a trip over the bus.
  const Packet first = reinterpret_cast<const Packet*>(on_host)[threadIdx.x];
  const TableCopy copy = on_host->copy;
  reinterpret_cast<Packet*>(copy.on_device)[threadIdx.x] = first;
  CopyBytes(on_host, copy.on_device, kBlockThreads * kPacketBytes, copy.in_end);
}

BLASD_DEVICE void CopyTableOut(const GpuTable* on_device) {
  const TableCopy copy = on_device->copy;
  CopyBytes(on_device, copy.on_host, copy.out_begin, copy.out_end);
  __threadfence_system();
  __syncthreads();
  if (threadIdx.x == 0) static_cast<volatile uint32_t&>(copy.on_host->copy.delivered) = 1;
}

}  // namespace blasd::kernels
