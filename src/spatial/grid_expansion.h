#pragma once

#include <cstdlib>
#include <vector>

#include "runtime/machine.h"
#include "runtime/matrix.h"

namespace kernfit {

// One axis of the Gaussian kernel times a power of the difference, between a box of targets and a
// box of sources, as a Chebyshev series in the two positions (Fong and Darve 2009).
class AxisExpansion {
 public:
  struct Sizes {
    // Half a box's width, in bandwidths and in the axis's units.
    double bandwidths;
    double units;
    // The highest power.
    int degree;
  };

  // The length of series that brings the error to about `accuracy`.
  static Index order_for(const Sizes& sizes, double accuracy);

  // Sources may be up to `reach` boxes away.
  AxisExpansion(InstructionSet instructions, const Sizes& sizes, Index order, Index reach);

  Index reach() const { return reach_; }
  // A row for each polynomial in the target's position, and a column for each in the source's.
  View<const double> coefs(Index offset, int power) const {
    return coefs_.block({0, order_}, {((offset + reach_) * powers_ + power) * order_, order_});
  }
  // The function's largest value and the series' error, over powers scaled by kErrorGrowth.
  double size(Index offset) const { return sizes_[std::abs(offset)]; }
  double error(Index offset) const { return errors_[std::abs(offset)]; }

 private:
  void keep(Index offset, int power, View<const double> series);

  Index order_;
  Index reach_;
  Index powers_;
  // Padded.
  Matrix<double> coefs_;
  std::vector<double> sizes_;
  std::vector<double> errors_;
};

}  // namespace kernfit
