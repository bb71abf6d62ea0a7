// Bounds on one graph. Past any of them it is refused with INVALID_SIZE before anything runs.
#pragma once

#include <cstdint>

#include "blasd/dtype.h"

namespace blasd {

inline constexpr int64_t kMaxNodes = 1024;
inline constexpr int64_t kMaxOutputs = 1024;
inline constexpr int64_t kMaxNameBytes = 256;  // Also of a buffer's name, and of a request id.
inline constexpr int64_t kMaxPieces = int64_t{1} << 20;    // Over all its nodes.
inline constexpr int64_t kMaxBuffers = int64_t{1} << 17;   // Distinct ones.
inline constexpr int64_t kMaxItems = int64_t{1} << 33;     // In one batch.
inline constexpr int64_t kMaxElements = int64_t{1} << 40;  // In one batch.

// Values are f64, which holds every integer up to this. `load` refuses a larger one.
inline constexpr int64_t kMaxExactInteger = int64_t{1} << 53;
// Of a partial. It leaves room below kMaxExactInteger for the part's own elements.
inline constexpr int64_t kMaxFirstPosition = int64_t{1} << 52;

// In a named buffer's shape. It is NumPy's limit.
inline constexpr int64_t kMaxDimensions = 64;

// In one message of a stream of jobs.
inline constexpr int64_t kMaxJobsPerMessage = 64;

// Not a refusal: outputs past this many bytes come back through a buffer.
inline constexpr int64_t kMaxReplyBytes = int64_t{1} << 20;

// Transfers go in messages of this size, well under gRPC's default limit of 4 MiB.
inline constexpr int64_t kChunkBytes = int64_t{1} << 20;
// The same, rounded down to whole elements.
constexpr int64_t ChunkBytesOf(DType type) { return kChunkBytes / SizeOf(type) * SizeOf(type); }

}  // namespace blasd
