// Decides exactly whether a node would write an element twice, or one that it reads elsewhere.
#pragma once

#include <cstdint>
#include <span>

#include "blasd/limits.h"
#include "engine/graph/graph.h"

namespace blasd::engine {

// The elements [begin, end) of a buffer, between which a piece's own elements lie.
struct Extent {
  uint32_t buffer = 0;
  int64_t begin = 0;
  int64_t end = 0;

  auto operator<=>(const Extent&) const = default;
};

// `piece` must have elements.
Extent ExtentOf(const ValidPiece& piece);

enum class Collision : uint8_t { kNone, kFound, kTooCostly };

// What one graph may spend on proofs. It is enough for the most pieces that a graph can have, and
// takes about a second.
inline constexpr int64_t kProofBudget = 2 * kMaxPieces;

// Whether any element of `written` is in it twice, or is also in `read`. Takes O(p log p) time in
// the number of pieces, and gives up where that is not enough: when long pieces that interleave
// with unrelated steps use up `budget`.
Collision FindCollision(std::span<const ValidPiece> written, std::span<const ValidPiece> read,
                        int64_t& budget);

inline Collision FindCollision(std::span<const ValidPiece> written,
                               std::span<const ValidPiece> read = {}) {
  int64_t budget = kProofBudget;
  return FindCollision(written, read, budget);
}

}  // namespace blasd::engine
