#pragma once

#include "runtime/index.h"
#include "runtime/matrix.h"

// The vector loops under local moments, all in double precision.
namespace kernfit::simd {

// Arrays that are called padded have room for a multiple of this many rows.
constexpr Index kMomentPadding = 32;

// One of a list of products: an earlier product times one factor. The first products have no
// parent, and their factor is a column of values; the others' is a column of differences.
struct Factor {
  Index parent = -1;
  Index column = 0;
};

// Weighted least-squares problems, one per row of `moments`. Every view is padded.
struct MomentSystems {
  View<const double> moments;
  // The error of a moment of degree k is at most errors[row] * growth[j] * growth[l], where j and
  // l are basis functions whose degrees add up to k.
  const double* errors;
  const double* growth;
  // Which moment is each entry of X'WX and of X'WY.
  View<const Index> gram;
  View<const Index> sides;
  // Whether `bounds` must cover every coefficient, or only the first.
  bool bounds_slopes;

  // The first row of the inverse of X'WX.
  View<double> inverse;
  // The coefficients, response by response.
  View<double> coefs;
  // How far the errors can move the result. Infinite or NaN where the system is nearly singular.
  double* bounds;
  // Room for kMomentPadding * (gram.rows + 3) * gram.rows numbers.
  double* workspace;
};

struct MomentOps {
  // out = (in - origin) * scale
  void (*rescale)(const double* in, double origin, double scale, double* out, Index count);
  void (*roots)(const double* in, double* out, Index count);
  double (*largest_magnitude)(const double* values, Index count);
  double (*total_magnitude)(const double* values, Index count);
  // Adds to sums[t] the total of product t times `kernel`. Inputs are padded with zeros, and
  // `products` is room for one column per product.
  void (*add_moments)(const Factor* factors, const double* kernel, View<const double> values,
                      View<const double> differences, View<double> products, double* sums);
  // Evaluates one column of smooth/gradient.h's `Adjoints`, over a basis with these `factors`.
  void (*adjoints)(const Factor* factors, const double* adjoint, View<const double> values,
                   View<const double> differences, View<double> terms, double* out);
  // Column k of the padded `out` is `first` times the Chebyshev polynomial T_k(u).
  void (*chebyshev)(const double* u, const double* first, View<double> out);
  // out += t(left) * right, for padded columns.
  void (*add_cross_products)(View<const double> left, View<const double> right, View<double> out);
  // out += matrix * vector. The matrix is padded, and `out` is not.
  void (*add_image)(View<const double> matrix, const double* vector, double* out);
  // out[i] = sum_k left(i, k) right(i, k), for padded columns.
  void (*row_dots)(View<const double> left, View<const double> right, double* out);
  void (*solve)(const MomentSystems& systems);
};

}  // namespace kernfit::simd
