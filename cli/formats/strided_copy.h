// Moves strided elements between a store and memory, in few and large reads and writes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "cli/formats/store.h"

namespace blasd::formats {

// Where each element of an array is, in the store and in memory. Starts and steps count elements,
// and a step may be negative. A gather may repeat elements of the store.
struct StridedCopy {
  struct Axis {
    int64_t length;
    int64_t store_step;
    int64_t memory_step;
  };

  int element_size = 1;
  int64_t store_start = 0;
  int64_t memory_start = 0;
  std::vector<Axis> axes;

  // Whether the elements are side by side, and in the same order, on both sides.
  bool IsRun() const;
};

// Both hold at most 1 MiB besides `memory`. Scatter keeps what lies between the elements.
absl::Status Gather(Store& store, const StridedCopy& copy, std::byte* memory);
absl::Status Scatter(Store& store, const StridedCopy& copy, const std::byte* memory);

}  // namespace blasd::formats
