// Include before any Highway header: the vector units that the kernels are compiled for.
#pragma once

// Left out: units that add nothing for floats, and those whose vectors cannot sit in arrays.
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX10_2 | HWY_ALL_SVE | HWY_RVV)
