#include "simd/prelude.h"

#ifdef KERNFIT_AVX2

// On Windows, GCC spills 32-byte vectors with aligned moves to a stack that it aligns to only 16
// (its bug 54412). These macros make the assembler write the unaligned moves, which are as fast.
#if defined(_WIN32) && !defined(__clang__)
__asm__(R"(
  .macro vmovaps operands:vararg
    vmovups \operands
  .endm
  .macro vmovapd operands:vararg
    vmovupd \operands
  .endm
  .macro vmovdqa operands:vararg
    vmovdqu \operands
  .endm
)");
#endif

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,fma"))), apply_to = function)
#else
#pragma GCC push_options
#pragma GCC target("avx2,fma")
#endif

namespace kernfit::simd {
namespace {

constexpr int kVectorBytes = 32;
constexpr int kTileVectors = 2;
constexpr int kTileCols = 6;

#include "simd/lanes.h"

KERNFIT_INLINE Vec<float> root(Vec<float> v) { return _mm256_sqrt_ps(v); }
KERNFIT_INLINE Vec<double> root(Vec<double> v) { return _mm256_sqrt_pd(v); }

#include "simd/table.h"

}  // namespace
}  // namespace kernfit::simd

#ifdef __clang__
#pragma clang attribute pop
#else
#pragma GCC pop_options
#endif

const kernfit::simd::Table kernfit::simd::kAvx2Table = kernfit::simd::kTable;

#endif
