// Which elements of a new buffer have been uploaded.
#pragma once

#include <atomic>
#include <cstdint>

#include "absl/base/thread_annotations.h"
#include "absl/container/btree_map.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"

namespace blasd::engine {

// The most separate ranges of one unfinished buffer that may be filled or being filled.
inline constexpr size_t kMaxUploadRanges = 1 << 12;

// Until it is complete, the buffer holds an earlier client's bytes and must not be read.
// Thread-safe.
class Coverage {
 public:
  explicit Coverage(int64_t missing) : missing_(missing) {}

  bool complete() const { return missing_ == 0; }
  int64_t missing() const { return missing_; }

  // Reserves a range, which is in bounds and not empty, for one upload to fill in place. False if
  // the buffer is complete. Overlaps are refused, so no upload is still writing once it is.
  absl::StatusOr<bool> Reserve(int64_t offset, int64_t length) ABSL_LOCKS_EXCLUDED(mutex_);

  // One of these follows each reservation.
  void Fill(int64_t offset) ABSL_LOCKS_EXCLUDED(mutex_);
  void Abandon(int64_t offset) ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  struct Range {
    int64_t end = 0;
    bool filled = false;
  };

  std::atomic<int64_t> missing_;
  absl::Mutex mutex_;
  absl::btree_map<int64_t, Range> ranges_ ABSL_GUARDED_BY(mutex_);  // By offset.
};

}  // namespace blasd::engine
