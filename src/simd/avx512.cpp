#include "simd/prelude.h"

#ifdef KERNFIT_AVX512

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,fma,avx512f,avx512dq"))), \
                             apply_to = function)
#else
#pragma GCC push_options
#pragma GCC target("avx2,fma,avx512f,avx512dq")
#endif

namespace kernfit::simd {
namespace {

constexpr int kVectorBytes = 64;
constexpr int kTileVectors = 4;
constexpr int kTileCols = 6;

#include "simd/lanes.h"

KERNFIT_INLINE Vec<float> root(Vec<float> v) { return _mm512_maskz_sqrt_ps(0xFFFF, v); }
KERNFIT_INLINE Vec<double> root(Vec<double> v) { return _mm512_maskz_sqrt_pd(0xFF, v); }

#include "simd/table.h"

}  // namespace
}  // namespace kernfit::simd

#ifdef __clang__
#pragma clang attribute pop
#else
#pragma GCC pop_options
#endif

const kernfit::simd::Table kernfit::simd::kAvx512Table = kernfit::simd::kTable;

#endif
