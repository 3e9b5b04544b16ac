#pragma once

// Maps of single predictors, the map from longitude and latitude to space, and a kernel that
// sees the predictors through them.

#include <limits>
#include <vector>

#include "kernel/kernel.h"

namespace kernfit {

// A warp first moves x to within `low` and `high`. With `knots`, it is then the broken line through
// their `values`, whose end pieces go on. Otherwise it is multiple * asinh((x - centre) / width),
// or x itself at an infinite width. With a `latitude` column, `column` is the longitude, and the
// result is the point's place along one `axis` through the Earth, in kilometres.
struct Warp {
  Index column = 0;
  double centre = 0;
  double width = std::numeric_limits<double>::infinity();
  double multiple = 1;
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
  std::vector<double> knots;
  std::vector<double> values;
  Index latitude = kNoPosition;
  int axis = 0;
  // For a broken line that is being learned: the derivatives of its values, a knot after a knot, in
  // the parameters at these `positions`. A `nudge` is a step far shorter than the bandwidth.
  std::vector<double> changes;
  std::vector<Index> positions;
  double nudge = 0;

  void read(const Rows& rows, double* out) const;
  // Adds to `into` the slopes in the design's columns that `slopes` in this coordinate imply.
  void add_slopes(const Rows& rows, const double* slopes, View<double> into) const;

  // The derivatives of this coordinate in the parameters, with a column for each of the rows.
  Matrix<double> changes_at(const Rows& rows) const;

  double at(double x) const;
  // At a knot, the mean of both sides' slopes.
  double slope(double x) const;
};

// `part` on a design whose column j is `warps[j]` of the rows.
KernelPointer warped_kernel(KernelPointer part, std::vector<Warp> warps);

}  // namespace kernfit
