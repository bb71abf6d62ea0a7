#include "engine/buffers/coverage.h"

#include <iterator>

#include "blasd/error.h"

namespace blasd::engine {

absl::StatusOr<bool> Coverage::Reserve(int64_t offset, int64_t length) {
  const absl::MutexLock lock(&mutex_);
  if (complete()) return false;
  bool adjoins = ranges_.contains(offset + length);
  if (const auto next = ranges_.lower_bound(offset + length); next != ranges_.begin()) {
    const auto& [start, range] = *std::prev(next);
    if (range.end > offset) {
      return FailAt(
          Error::kInvalidValue, "range", " overlaps elements ", start, " to ", range.end - 1,
          ", which another upload has; until a buffer is whole, uploads must be disjoint");
    }
    adjoins = adjoins || range.end == offset;
  }
  if (!adjoins && ranges_.size() >= kMaxUploadRanges) {
    return FailAt(Error::kInvalidSize, "range", ": the unfinished buffer has ", kMaxUploadRanges,
                  " separate ranges, which is the limit; upload in order, or in larger parts");
  }
  ranges_[offset] = {.end = offset + length};
  return true;
}

void Coverage::Fill(int64_t offset) {
  const absl::MutexLock lock(&mutex_);
  int64_t end = ranges_.extract(offset).mapped().end;
  missing_ -= end - offset;

  if (const auto next = ranges_.find(end); next != ranges_.end() && next->second.filled) {
    end = ranges_.extract(next).mapped().end;
  }
  if (const auto next = ranges_.lower_bound(offset); next != ranges_.begin()) {
    const auto& [start, range] = *std::prev(next);
    if (range.filled && range.end == offset) offset = start;
  }
  ranges_[offset] = {.end = end, .filled = true};
}

void Coverage::Abandon(int64_t offset) {
  const absl::MutexLock lock(&mutex_);
  ranges_.erase(offset);
}

}  // namespace blasd::engine
