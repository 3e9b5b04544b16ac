#pragma once

// Rising maps of single predictors, the map from longitude and latitude to space, and a kernel that
// sees the predictors through them.

#include <limits>
#include <vector>

#include "kernel/kernel.h"

namespace kernfit {

// With `knots`, the broken line through their `values`, which is flat beyond the ends. Otherwise
// multiple * asinh((x - centre) / width), or x itself at an infinite width, once x is moved to
// within `low` and `high`. With a `latitude` column, `column` is the longitude, and the result is
// the point's place along one `axis` through the Earth, in kilometres.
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

  void read(const Rows& rows, double* out) const;
  // Adds to `into` the slopes in the design's columns that `slopes` in this coordinate imply.
  void add_slopes(const Rows& rows, const double* slopes, View<double> into) const;

  double at(double x) const;
  // At a knot, the mean of both sides' slopes.
  double slope(double x) const;
};

// `part` on a design whose column j is `warps[j]` of the rows.
KernelPointer warped_kernel(KernelPointer part, std::vector<Warp> warps);

}  // namespace kernfit
