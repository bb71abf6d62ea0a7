// How a unit of tiny items lies in a block's shared memory. The planner sizes units by it.
#pragma once

#include <cstdint>

#include "kernels/geometry.h"
#include "kernels/shared.h"

namespace blasd::kernels {

// From an item's first byte to the end of its last element.
BLASD_SHARED int ExtentOf(const Strides& strides, int n, int element_bytes) {
  return (n - 1) * static_cast<int>(strides.inc) + element_bytes;
}

// Items that are an even number of packets apart would put a wave's threads on the same few banks.
// So a packet of padding may follow each.
BLASD_SHARED bool WantsPadding(int stride) {
  return stride != 0 && stride % (2 * kPacketBytes) == 0;
}

// The most that `items` of one operand take, at any alignment.
BLASD_SHARED int SharedItemsBytes(const Strides& strides, int n, int element_bytes, int items) {
  const auto stride = static_cast<int>(strides.stride);
  const int pitch = WantsPadding(stride) ? stride + kPacketBytes : stride;
  const int bytes = (items - 1) * pitch + ExtentOf(strides, n, element_bytes);
  return (bytes + 2 * kPacketBytes - 1) & -kPacketBytes;
}

// A thread takes one item in each round, and has a set of words for each.
BLASD_SHARED int RoundsFor(int items) { return (items + kBlockThreads - 1) / kBlockThreads; }

}  // namespace blasd::kernels
