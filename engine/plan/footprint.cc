#include "engine/plan/footprint.h"

#include <algorithm>

namespace blasd::engine {
namespace {

bool IsBefore(const Extent& a, const Extent& b) {
  return a.buffer != b.buffer ? a.buffer < b.buffer : a.end <= b.begin;
}

}  // namespace

Footprint::Footprint(const ValidBatch& pieces) {
  std::vector<Extent> extents;
  extents.reserve(pieces.size());
  for (const ValidPiece& piece : pieces) {
    if (piece.n > 0) extents.push_back(ExtentOf(piece));
  }
  std::ranges::sort(extents);
  for (const Extent& extent : extents) {
    if (extents_.empty() || IsBefore(extents_.back(), extent)) extents_.push_back(extent);
    extents_.back().end = std::max(extents_.back().end, extent.end);
  }
}

bool Footprint::MayOverlap(const Footprint& other) const {
  if (extents_.size() > other.extents_.size()) return other.MayOverlap(*this);
  return std::ranges::any_of(extents_, [&](const Extent& extent) {
    return std::binary_search(other.extents_.begin(), other.extents_.end(), extent, IsBefore);
  });
}

}  // namespace blasd::engine
