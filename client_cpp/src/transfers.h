// Moves a buffer's elements to and from the daemon.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "blasd/buffer.h"

namespace blasd {

struct Elements {
  BufferId buffer;
  DType type;
  int64_t offset;
  int64_t length;
};

// INVALID_SIZE unless `bytes` hold whole elements.
absl::StatusOr<int64_t> CountElements(DType type, size_t bytes);

// Gives `bytes` out in order. They must outlive it.
ChunkSource SourceOf(std::span<const std::byte> bytes);

// These block, and are thread-safe.
absl::Status Upload(const Connection& connection, const Elements& elements,
                    const ChunkSource& source);
absl::Status Download(const Connection& connection, const Elements& elements,
                      const ChunkSink& sink);

}  // namespace blasd
