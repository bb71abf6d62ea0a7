#include "cli/formats/box.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <span>
#include <type_traits>

namespace blasd::formats {
namespace {

using Axis = Box::Axis;

constexpr int64_t kWindowBytes = int64_t{1} << 20;
// Copying a gap of this size costs about as much as the system call that would skip it.
constexpr int64_t kCheapGapBytes = 4096;

// The same elements, on as few axes as possible, walking the store forwards, longest step first.
// There is always an axis.
Box Simplified(Box box) {
  std::erase_if(box.axes, [](const Axis& axis) { return axis.length == 1; });
  for (Axis& axis : box.axes) {
    if (axis.store_step >= 0) continue;
    box.store_start += (axis.length - 1) * axis.store_step;
    box.memory_start += (axis.length - 1) * axis.memory_step;
    axis = {axis.length, -axis.store_step, -axis.memory_step};
  }
  std::ranges::sort(box.axes, std::greater(), &Axis::store_step);
  for (size_t i = box.axes.size(); i-- > 1;) {
    const Axis inner = box.axes[i];
    Axis& outer = box.axes[i - 1];
    if (outer.store_step == inner.length * inner.store_step &&
        outer.memory_step == inner.length * inner.memory_step) {
      outer = {outer.length * inner.length, inner.store_step, inner.memory_step};
      box.axes.erase(box.axes.begin() + static_cast<ptrdiff_t>(i));
    }
  }
  if (box.axes.empty()) box.axes.push_back({1, 1, 1});
  return box;
}

bool IsDense(const Axis& axis) { return axis.store_step == 1 && axis.memory_step == 1; }

// Memory is `const std::byte` to scatter, and `std::byte` to gather.
template <typename Memory>
class Mover {
 public:
  Mover(Store& store, int64_t element_size) : store_(store), size_(element_size) {}

  // Halves the box until it is one run, or compact enough to go through the window.
  absl::Status Move(std::span<Axis> axes, int64_t start, Memory* memory) {
    if (axes.size() > 1 && axes.front().length == 1) return Move(axes.subspan(1), start, memory);
    if (axes.size() == 1 && (IsDense(axes.front()) || axes.front().length == 1)) {
      return Transfer(start, std::span(memory, axes.front().length * size_));
    }
    if (const int64_t bytes = CompactBytes(axes); bytes > 0) {
      return MoveThroughWindow(axes, start, bytes, memory);
    }
    Axis& outer = axes.front();
    const Axis whole = outer;
    const int64_t half = whole.length / 2;
    outer.length = half;
    BLASD_RETURN_IF_ERROR(Move(axes, start, memory));
    outer.length = whole.length - half;
    BLASD_RETURN_IF_ERROR(
        Move(axes, start + half * whole.store_step, memory + half * whole.memory_step * size_));
    outer = whole;
    return absl::OkStatus();
  }

 private:
  static constexpr bool kScatters = std::is_const_v<Memory>;

  absl::Status Transfer(int64_t start, std::span<Memory> bytes) {
    if constexpr (kScatters) {
      return store_.Write(start * size_, bytes);
    } else {
      return store_.Read(start * size_, bytes);
    }
  }

  // The bytes from the first element to the last, or 0 if they are too many or mostly gaps.
  int64_t CompactBytes(std::span<const Axis> axes) const {
    int64_t bytes = size_;
    for (size_t i = axes.size(); i-- > 0;) {
      if (axes[i].length > 1 && axes[i].store_step * size_ - bytes > kCheapGapBytes) return 0;
      bytes += (axes[i].length - 1) * axes[i].store_step * size_;
    }
    return bytes <= kWindowBytes ? bytes : 0;
  }

  absl::Status MoveThroughWindow(std::span<const Axis> axes, int64_t start, int64_t bytes,
                                 Memory* memory) {
    window_.resize(bytes);
    BLASD_RETURN_IF_ERROR(store_.Read(start * size_, window_));
    Copy(axes, window_.data(), memory);
    return kScatters ? Transfer(start, window_) : absl::OkStatus();
  }

  void Copy(std::span<const Axis> axes, std::byte* window, Memory* memory) const {
    const Axis& axis = axes.front();
    if (axes.size() > 1) {
      for (int64_t i = 0; i < axis.length; ++i) {
        Copy(axes.subspan(1), window + i * axis.store_step * size_,
             memory + i * axis.memory_step * size_);
      }
    } else if (IsDense(axis)) {
      CopyBytes(window, memory, axis.length * size_);
    } else if (size_ == 4) {  // A constant size makes the copy one instruction.
      CopyLine(axis, window, memory, std::integral_constant<int64_t, 4>());
    } else if (size_ == 8) {
      CopyLine(axis, window, memory, std::integral_constant<int64_t, 8>());
    } else {
      CopyLine(axis, window, memory, size_);
    }
  }

  static void CopyLine(Axis axis, std::byte* window, Memory* memory, auto size) {
    for (int64_t i = 0; i < axis.length; ++i) {
      CopyBytes(window + i * axis.store_step * size, memory + i * axis.memory_step * size, size);
    }
  }

  static void CopyBytes(std::byte* window, Memory* memory, int64_t bytes) {
    if constexpr (kScatters) {
      std::memcpy(window, memory, bytes);
    } else {
      std::memcpy(memory, window, bytes);
    }
  }

  Store& store_;
  int64_t size_;
  std::vector<std::byte> window_;
};

template <typename Memory>
absl::Status Move(Store& store, const Box& given, Memory* memory) {
  if (std::ranges::count(given.axes, 0, &Axis::length) > 0) return absl::OkStatus();
  Box box = Simplified(given);
  return Mover<Memory>(store, box.element_size)
      .Move(box.axes, box.store_start, memory + box.memory_start * box.element_size);
}

}  // namespace

bool Box::IsRun() const {
  const Box simple = Simplified(*this);
  return simple.axes.size() == 1 && IsDense(simple.axes.front());
}

absl::Status Gather(Store& store, const Box& box, std::byte* memory) {
  return Move(store, box, memory);
}

absl::Status Scatter(Store& store, const Box& box, const std::byte* memory) {
  return Move(store, box, memory);
}

}  // namespace blasd::formats
