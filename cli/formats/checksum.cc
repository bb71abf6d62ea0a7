#include "cli/formats/checksum.h"

#include <libdeflate.h>
#include <zlib.h>

#include <atomic>
#include <iterator>
#include <map>
#include <mutex>
#include <utility>

namespace blasd::formats {
namespace {

// A shorter read that joins no earlier one is taken for the first of many scattered ones.
constexpr int64_t kMinSeparateRunBytes = int64_t{16} << 10;

// zlib's own takes longer than all the rest of a check.
uLong CrcOf(std::span<const std::byte> bytes, uLong earlier = 0) {
  return libdeflate_crc32(earlier, bytes.data(), bytes.size());
}

class Checksummed final : public Store {
 public:
  Checksummed(StorePtr bytes, uint32_t crc)
      : Store(bytes->size()), bytes_(std::move(bytes)), expected_(crc) {}

 private:
  // Bytes that have been read. No two runs touch.
  struct Run {
    int64_t end;
    uLong crc;
  };

  absl::Status ReadAt(int64_t offset, std::span<std::byte> bytes) override {
    BLASD_RETURN_IF_ERROR(bytes_->Read(offset, bytes));
    if (is_judged_) return verdict_;
    const Run run = {offset + std::ssize(bytes), CrcOf(bytes)};
    const std::lock_guard lock(mutex_);
    if (!is_judged_) Add(offset, run);
    return verdict_;
  }

  void Add(int64_t start, Run run) {
    const auto next = runs_.upper_bound(start);
    const auto previous = next == runs_.begin() ? runs_.end() : std::prev(next);
    const int64_t previous_end = previous == runs_.end() ? 0 : previous->second.end;
    const int64_t next_start = next == runs_.end() ? size() : next->first;
    if (run.end <= previous_end) return;
    const bool is_scattered =
        start > previous_end && run.end < next_start && run.end - start < kMinSeparateRunBytes;
    if (start < previous_end || run.end > next_start || is_scattered) return JudgeAll();

    if (next != runs_.end() && run.end == next_start) {
      run = Joined(run, next->second);
      runs_.erase(next);
    }
    if (previous != runs_.end() && start == previous_end) {
      run = Joined(previous->second, run);
      start = previous->first;
    }
    runs_[start] = run;
    if (start == 0 && run.end == size()) Judge(run.crc, absl::OkStatus());
  }

  static Run Joined(Run first, Run second) {
    return {second.end, crc32_combine(first.crc, second.crc, second.end - first.end)};
  }

  void JudgeAll() {
    uLong crc = 0;
    const absl::Status read = ForEachBlock<std::byte>(*bytes_, [&](int64_t /*first*/, auto block) {
      crc = CrcOf(block, crc);
      return absl::OkStatus();
    });
    Judge(crc, read);
  }

  void Judge(uLong crc, const absl::Status& read) {
    verdict_ = !read.ok() || crc == expected_
                   ? read
                   : Fail(Error::kInvalidValue, "the zip archive is damaged: CRC error");
    runs_.clear();
    is_judged_ = true;
  }

  const StorePtr bytes_;
  const uint32_t expected_;
  std::mutex mutex_;
  std::map<int64_t, Run> runs_;  // By their starts.
  absl::Status verdict_;         // It never changes once `is_judged_`.
  std::atomic<bool> is_judged_ = false;
};

}  // namespace

StorePtr WithChecksum(StorePtr bytes, uint32_t crc) {
  return std::make_shared<Checksummed>(std::move(bytes), crc);
}

}  // namespace blasd::formats
