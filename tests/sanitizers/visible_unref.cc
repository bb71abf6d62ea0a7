// Debian 12's Abseil counts down a Status's owners in code that ThreadSanitizer cannot see, so the
// last owner would seem to race with the others. The linker sends blasd's calls here, which adds
// that ordering and no other. Instrumenting all of Status would expose gRPC's own uses of it too.
#include <sanitizer/tsan_interface.h>

#include <atomic>
#include <cstdint>

void RealUnref(uintptr_t rep) asm("__real_" BLASD_UNREF);
void VisibleUnref(uintptr_t rep) asm("__wrap_" BLASD_UNREF);

void VisibleUnref(uintptr_t rep) {
  // Keeps the three steps together. Being relaxed, it orders nothing in the sanitizer's eyes.
  static std::atomic_flag busy;
  while (busy.test_and_set(std::memory_order_relaxed)) continue;
  void* const count = reinterpret_cast<void*>(rep & ~uintptr_t{1});  // The low bit is a tag.
  __tsan_release(count);
  __tsan_acquire(count);
  RealUnref(rep);
  busy.clear(std::memory_order_relaxed);
}
