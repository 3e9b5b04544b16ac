#pragma once

#include "runtime/index.h"
#include "runtime/machine.h"
#include "runtime/matrix.h"
#include "simd/dual_ops.h"
#include "simd/moment_ops.h"

// The vector loops, as a table of plain functions per instruction set and precision.
namespace kernfit::simd {

// out = factor * left * right, or out += that.
template <typename T>
struct Product {
  View<const T> left;
  View<const T> right;
  View<T> out;
  T factor = 1;
  bool accumulate = false;
  // The result is symmetric, so entries above the diagonal may be skipped.
  bool lower_only = false;
};

// out_down += block * across, and out_across = t(block) * down, for one to three vectors.
template <typename T>
struct BothWays {
  View<const T> block;
  View<const T> down;
  View<const T> across;
  View<T> out_down;
  View<T> out_across;
};

// How the scaled differences u_j of two points combine into one number.
enum class Combine { kSquaredLength, kManhattan, kBox, kTriangular, kEpanechnikov, kTricube };

// Functions of one number. Those from kGaussian on take a squared length, and their slopes are
// twice the derivative in it, so that dk/du_j = slope * u_j.
enum class Map {
  kExp,
  kExpOfMinus,
  kGaussian,
  kExponential,
  kMatern32,
  kMatern52,
  kCauchy,
  kGaussianSlope,
  kExponentialSlope,
  kMatern32Slope,
  kMatern52Slope,
  kCauchySlope
};

// Panels of points have a multiple of this many rows, so that loops need no partial loads.
constexpr Index kPanelPadding = 64;

// Two sets of points, one per row, that differ by u_j = clamp(x_j - z_j, cap_j) * scale_j.
// A cap of 1 puts any two codes of a factor 1 apart. `x` is padded.
template <typename T>
struct Pairs {
  View<const T> x;
  View<const T> z;
  const T* scale;
  const T* cap;
  bool any_capped;
};

constexpr Index kLaneTargets = 16;
constexpr Index kLaneSources = 8;

// kLaneTargets targets and a multiple of kLaneSources sources, which differ by
// u_j = (source_j - target_j) * per_unit_j. The kernel is exp(sum_j rate_j u_j^2). Columns after
// the first `axes` are codes of factors, which differ by at most 1.
template <typename T>
struct LanePairs {
  View<const T> sources;
  View<const T> values;
  // Here and in the sums, each column is kLaneTargets long.
  const T* targets;
  const T* per_unit;
  const T* rates;
  Index axes;
  // Aligned room for kLaneSources columns for each column of the sources.
  T* workspace;
};

template <typename T>
struct Ops {
  Index (*product_workspace)(Index rows, Index cols, Index depth);
  void (*multiply)(const Product<T>& product, T* workspace);
  // x <- x * solve(t(lower)) for a narrow triangle.
  void (*solve_narrow)(View<const T> lower, View<T> x);
  void (*multiply_both_ways)(const BothWays<T>& product);

  void (*combine)(Combine how, const Pairs<T>& pairs, View<T> out);
  // The squared distances between rows that are scaled already. `x` is padded.
  void (*squared_lengths)(View<const T> x, View<const T> z, View<T> out);
  // With g_j = u_j, or its sign for the Manhattan length, gives sum_k weight_ik g_j in
  // slopes(i, j) and sum_k weight_ik g_j u_j in stretches(i, j).
  void (*accumulate_slopes)(bool manhattan, const Pairs<T>& pairs, View<const T> weight,
                            View<T> slopes, View<T> stretches);
  // Turns inner products into squared distances, and counts those below `near` times the sum of
  // their squared norms, which have lost digits.
  Index (*distances_from_products)(T* values, const T* x_norms, T z_norm, T near, Index count);

  void (*map)(Map function, T* values, Index count);
  void (*series)(const double* coefs, Index terms, T* values, Index count);
  void (*add_scaled)(T factor, const T* in, T* out, Index count);
  // out <- factor * in * out
  void (*multiply_each)(T factor, const T* in, T* out, Index count);
  // values <- factor * values. Returns the largest magnitude among them.
  T (*scale)(T factor, T* values, Index count);
  T (*dot)(const T* a, const T* b, Index count);

  // A copy, which in single precision is of (in - origin) * scale.
  void (*pack)(const double* in, double origin, double scale, T* out, Index count);
  // Adds the sums of k v for each column v of values, each followed from `degree` 1 by those of
  // k v u_j. Degree 2 appends k v u_j u_l, for the first column and l <= j.
  void (*lane_moments)(const LanePairs<T>& pairs, int degree, T* sums);
  // Adds the sums of g k u_j^2, where g is given by smooth/gradient.h's adjoints for a plane.
  void (*lane_gradients)(const LanePairs<T>& pairs, const T* adjoints, T* sums);
};

struct Table {
  Ops<float> single;
  Ops<double> full;
  MomentOps moments;
  DualOps dual;
};

extern const Table kBaselineTable;
extern const Table kAvx2Table;
extern const Table kAvx512Table;

inline const Table& table([[maybe_unused]] InstructionSet instructions) {
#ifdef KERNFIT_AVX512
  if (instructions == InstructionSet::kAvx512) return kAvx512Table;
#endif
#ifdef KERNFIT_AVX2
  if (instructions == InstructionSet::kAvx2) return kAvx2Table;
#endif
  return kBaselineTable;
}

template <typename T>
const Ops<T>& ops(InstructionSet instructions) {
  if constexpr (std::is_same_v<T, float>) {
    return table(instructions).single;
  } else {
    return table(instructions).full;
  }
}

}  // namespace kernfit::simd
