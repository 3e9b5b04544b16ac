#include "simd/prelude.h"

namespace kernfit::simd {
namespace {

constexpr int kVectorBytes = 16;
#ifdef __aarch64__
// 20 sums, 4 vectors of the left factor and 5 scalars of the right fit the 32 registers. With a
// sixth column, GCC spills.
constexpr int kTileVectors = 4;
constexpr int kTileCols = 5;
#else
constexpr int kTileVectors = 2;
constexpr int kTileCols = 4;
#endif

#include "simd/lanes.h"

#if defined(__x86_64__)
KERNFIT_INLINE Vec<float> root(Vec<float> v) { return _mm_sqrt_ps(v); }
KERNFIT_INLINE Vec<double> root(Vec<double> v) { return _mm_sqrt_pd(v); }
#elif defined(__aarch64__)
KERNFIT_INLINE Vec<float> root(Vec<float> v) { return vsqrtq_f32(v); }
KERNFIT_INLINE Vec<double> root(Vec<double> v) { return vsqrtq_f64(v); }
#else
template <typename V>
KERNFIT_INLINE V root(V v) {
  for (unsigned lane = 0; lane < sizeof(V) / sizeof(v[0]); ++lane)
    v[lane] = __builtin_sqrt(v[lane]);
  return v;
}
#endif

#include "simd/table.h"

}  // namespace

const Table kBaselineTable = kTable;

}  // namespace kernfit::simd
