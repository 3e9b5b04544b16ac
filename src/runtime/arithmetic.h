#pragma once

// The core rounds by adding and subtracting a large number, and tests for NaN and infinity. Both
// need each operation rounded to its own type, in the order written.

#include <cfloat>

#if defined(__FAST_MATH__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__) || \
    (defined(__GCC_IEC_559) && __GCC_IEC_559 == 0)
#error "kernfit needs IEEE arithmetic. Take -ffast-math, -Ofast and their parts out of Makevars."
#endif

#if FLT_EVAL_METHOD == 2 || FLT_EVAL_METHOD < 0
#error "kernfit needs IEEE arithmetic, not the x87's. Use 64-bit R, or add -msse2 -mfpmath=sse."
#endif

// Clang has no macro for -fassociative-math, but can be told not to.
#if defined(__clang__) && __clang_major__ >= 13
#pragma clang fp reassociate(off)
#endif
