// The shape of data that the CPU's loops work on.
#pragma once

#include <cstdint>

namespace blasd::kernels::cpu {

inline constexpr int kCacheLineBytes = 64;

// The processor's own prefetcher stops while a loop works on what is already in cache. With this,
// asum takes 1.1 times a plain read, and without it 1.4 (Zen 5).
inline constexpr int64_t kPrefetchBytes = 8 << 10;
// A sum is a chain's slowest loop, so it goes on to the rest of the next tile, and memory is not
// idle meanwhile. That takes an eighth off scal + nrm2 + iamax.
inline constexpr int64_t kSumPrefetchBytes = 16 << 10;

// Asks for the memory that lies `bytes` past `at`, which need not exist. GCC drops a call
// of this that it has not inlined.
[[gnu::always_inline]] inline void Prefetch(const void* at, int64_t bytes = kPrefetchBytes) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(at) + bytes), 0, 2);
}

// `lines` runs of `width` contiguous numbers, which start `pitch` numbers apart.
template <typename T>
struct Block {
  T* start = nullptr;
  int64_t pitch = 0;
  int lines = 0;
  int width = 0;

  T* line(int index) const { return start + index * pitch; }
  Block OneLine(int index) const { return {line(index), width, 1, width}; }

  bool dense() const { return pitch == width; }
  // The same numbers in one line, if they allow it.
  Block Joined() const { return dense() ? Block{start, 0, 1, lines * width} : *this; }
};

}  // namespace blasd::kernels::cpu
