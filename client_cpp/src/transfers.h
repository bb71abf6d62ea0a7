// Moves a buffer's elements to and from the daemon.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "blasd/buffer.h"

namespace blasd {

// One connection keeps one core busy at each end, and carries 2 to 3 GB/s.
inline constexpr int kMaxStreams = 4;

struct Elements {
  BufferId buffer;
  DType type;
  int64_t offset;
  int64_t length;
};

// INVALID_SIZE unless `bytes` hold whole elements.
absl::StatusOr<int64_t> CountElements(DType type, size_t bytes);

// These block, and are thread-safe. `bytes` are just as many as `elements` take.

// One stream sets all the elements, or none.
absl::Status Upload(const Connection& connection, const Elements& elements,
                    const ChunkSource& source);
absl::Status Overwrite(const Connection& connection, const Elements& elements,
                       std::span<const std::byte> bytes);
// For a buffer that awaits its upload, over several streams if it is large. After an error the
// buffer is still unfinished.
absl::Status Fill(const Connection& connection, const Elements& elements,
                  std::span<const std::byte> bytes);

// Both give the elements as they were at one moment. The second may use several streams.
absl::Status Download(const Connection& connection, const Elements& elements,
                      const ChunkSink& sink);
absl::Status Download(const Connection& connection, const Elements& elements,
                      std::span<std::byte> bytes);

}  // namespace blasd
