// The SIMD targets that the loops are compiled for. It comes before any header of Highway's.
#pragma once

// Scalable vectors cannot be members, and few processors have SSE4 but not AVX2.
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
