#pragma once

// Every header that the vector loops use. Each instruction set's file includes this before it
// switches target: a header first seen afterwards would yield wide twins of shared inline
// functions, and the linker might keep those for CPUs that cannot run them.

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "simd/ops.h"

// GCC fuses a multiply and an add unasked, and Clang only from its version 14.
#ifdef __clang__
#pragma clang fp contract(on)
#endif

#define KERNFIT_INLINE inline __attribute__((always_inline))
#define KERNFIT_UNROLL _Pragma("GCC unroll 16")
