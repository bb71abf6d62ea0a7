#include "cli/formats/fortran_order.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "cli/formats/scratch.h"
#include "cli/formats/strided_copy.h"

namespace blasd::formats {
namespace {

// A square block of f32 then has runs of 4 KiB on both sides.
constexpr int64_t kBlockBytes = int64_t{4} << 20;

class Transposed final : public Store {
 public:
  Transposed(StorePtr stored, const Shape& shape, int element_size)
      : Store(stored->size()), stored_(std::move(stored)), element_size_(element_size) {
    int64_t fortran_step = 1;
    int64_t c_step = size() / element_size;
    for (const int64_t length : shape) {
      c_step /= length;
      axes_.push_back({.length = length, .fortran_step = fortran_step, .c_step = c_step});
      fortran_step *= length;
    }
  }

 private:
  struct Axis {
    int64_t first = 0;
    int64_t length;
    int64_t fortran_step;
    int64_t c_step;
  };

  absl::Status ReadAt(int64_t offset, std::span<std::byte> bytes) override {
    if (in_c_order_ == nullptr) {
      BLASD_ASSIGN_OR_RETURN(StorePtr scratch, Scratch(size()));
      std::vector<std::byte> block(std::min(size(), kBlockBytes));
      BLASD_RETURN_IF_ERROR(Transpose(axes_, size(), block, *scratch));
      in_c_order_ = std::move(scratch);
      stored_ = nullptr;
    }
    return in_c_order_->Read(offset, bytes);
  }

  // Halves the axis that spans the most in both orders, so that both keep long runs.
  absl::Status Transpose(std::vector<Axis> axes, int64_t bytes, std::span<std::byte> block,
                         Store& to) {
    if (bytes <= std::ssize(block)) return MoveBlock(axes, block, to);
    Axis& axis = *std::ranges::max_element(axes, {}, [](const Axis& a) {
      return (a.length - 1) * std::min(a.fortran_step, a.c_step);
    });
    const int64_t length = axis.length;
    axis.length = length / 2;
    BLASD_RETURN_IF_ERROR(Transpose(axes, bytes / length * axis.length, block, to));
    axis.first += axis.length;
    axis.length = length - axis.length;
    return Transpose(axes, bytes / length * axis.length, block, to);
  }

  absl::Status MoveBlock(const std::vector<Axis>& axes, std::span<std::byte> block, Store& to) {
    StridedCopy in{.element_size = element_size_};
    StridedCopy out = in;
    int64_t block_step = 1;
    for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
      in.store_start += axis->first * axis->fortran_step;
      in.axes.push_back({axis->length, axis->fortran_step, block_step});
      out.store_start += axis->first * axis->c_step;
      out.axes.push_back({axis->length, axis->c_step, block_step});
      block_step *= axis->length;
    }
    BLASD_RETURN_IF_ERROR(Gather(*stored_, in, block.data()));
    return Scatter(to, out, block.data());
  }

  StorePtr stored_;
  int element_size_;
  std::vector<Axis> axes_;
  StorePtr in_c_order_;
};

}  // namespace

StorePtr FromFortranOrder(StorePtr stored, const Shape& shape, int element_size) {
  const auto is_long = [](int64_t length) { return length > 1; };
  if (stored->size() == 0 || std::ranges::count_if(shape, is_long) < 2) return stored;
  return std::make_shared<Transposed>(std::move(stored), shape, element_size);
}

}  // namespace blasd::formats
