#include "cli/formats/fortran_order.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "blasd/error.h"

namespace blasd::formats {
namespace {

constexpr int64_t kSlabBytes = int64_t{32} << 20;
// Enough to spread a system call over many elements, and little to waste on a short run of them.
constexpr int64_t kWindowBytes = int64_t{8} << 10;

// Cuts the array into slabs that are contiguous in C order: one index on each of the leading axes,
// a range on the next, and all of the rest. Each is gathered in the file's order, so that reads
// only move forwards.
class Transposer {
 public:
  Transposer(const InputFile& file, const Tensor& tensor)
      : file_(&file), offset_(tensor.offset), size_(tensor.type.size) {
    int64_t file_step = size_;
    int64_t c_step = tensor.bytes;
    for (const int64_t length : tensor.shape) {
      c_step /= length;
      axes_.push_back({.length = length, .file_step = file_step, .c_step = c_step});
      file_step *= length;
    }
  }

  absl::Status operator()(std::span<std::byte> chunk) {
    while (!chunk.empty()) {
      if (taken_ == slab_.size()) BLASD_RETURN_IF_ERROR(GatherNextSlab());
      const size_t bytes = std::min(chunk.size(), slab_.size() - taken_);
      std::memcpy(chunk.data(), &slab_[taken_], bytes);
      chunk = chunk.subspan(bytes);
      taken_ += bytes;
    }
    return absl::OkStatus();
  }

 private:
  // Steps are in bytes.
  struct Axis {
    int64_t length;
    int64_t file_step;
    int64_t c_step;
    int64_t index = 0;
  };

  absl::Status GatherNextSlab() {
    int64_t from = offset_;
    std::vector<Axis> slab_axes;
    for (Axis axis : axes_) {
      const int64_t first = gathered_ / axis.c_step % axis.length;
      from += first * axis.file_step;
      if (axis.c_step > kSlabBytes) continue;
      axis.length = std::min(axis.length - first, kSlabBytes / axis.c_step);
      slab_axes.push_back(axis);
    }
    slab_.resize(slab_axes.front().length * slab_axes.front().c_step);
    gathered_ += std::ssize(slab_);
    taken_ = 0;

    int64_t to = 0;
    for (int64_t left = std::ssize(slab_); left > 0; left -= size_) {
      if (from < window_start_ || from + size_ > window_start_ + std::ssize(window_)) {
        BLASD_RETURN_IF_ERROR(MoveWindow(from));
      }
      std::memcpy(&slab_[to], &window_[from - window_start_], size_);
      for (Axis& axis : slab_axes) {
        from += axis.file_step;
        to += axis.c_step;
        if (++axis.index < axis.length) break;
        from -= axis.length * axis.file_step;
        to -= axis.length * axis.c_step;
        axis.index = 0;
      }
    }
    return absl::OkStatus();
  }

  absl::Status MoveWindow(int64_t start) {
    window_start_ = start;
    window_.resize(std::min(kWindowBytes, file_->size() - start));
    return file_->Read(start, window_);
  }

  const InputFile* file_;
  int64_t offset_;
  int64_t size_;
  std::vector<Axis> axes_;

  int64_t gathered_ = 0;  // Bytes of all slabs so far.
  std::vector<std::byte> slab_;
  size_t taken_ = 0;  // Bytes of `slab_` handed out.

  int64_t window_start_ = 0;
  std::vector<std::byte> window_;
};

}  // namespace

ChunkSource ReadFortranOrder(const InputFile& file, const Tensor& tensor) {
  return Transposer(file, tensor);
}

}  // namespace blasd::formats
