#pragma once

#include <vector>

#include "kernel/kernel.h"
#include "simd/ops.h"

namespace kernfit {

// One coordinate in which a leaf takes differences. A periodic column gives two, because the
// chord between two points on a circle is their distance in the plane.
struct Coordinate {
  enum class Reading { kValue, kCosine, kSine };

  Column column;
  Reading reading = Reading::kValue;
};

// Leaves out the columns with an infinite bandwidth.
std::vector<Coordinate> coordinates_of(const std::vector<Column>& columns);

// Both sides of a tile, copied into the padded layout that the vector loops read.
template <typename T>
class Panels {
 public:
  // `centred` moves the origin into the data, which inner products and floats need. Otherwise
  // values are kept as they are, so that differences of timestamps are exact.
  Panels(const Tile& tile, const std::vector<Coordinate>& coordinates,
         bool centred = std::is_same_v<T, float>);

  simd::Pairs<T> pairs() const { return {x_, z_, scale_.data(), cap_.data(), any_capped_}; }
  View<T> x() const { return x_; }
  View<T> z() const { return z_; }

 private:
  Matrix<T> x_;
  Matrix<T> z_;
  std::vector<T> scale_;
  std::vector<T> cap_;
  bool any_capped_ = false;
};

// Carries derivatives in the scaled differences u_j back to the design and the bandwidths, from
// slopes(i, j) = sum_k weight_ik dk/du_j and stretches(i, j) = sum_k weight_ik u_j dk/du_j.
void add_derivatives(const Rows& x, const std::vector<Coordinate>& coordinates,
                     View<const double> slopes, View<const double> stretches,
                     const Derivatives& into);

}  // namespace kernfit
