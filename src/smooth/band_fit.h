#pragma once

#include <vector>

#include "smooth/window_basis.h"

namespace kernfit {

// Minimises a band loss over one window's polynomial, by the interior-point method that
// R/solver-interior.R describes. The responses are of about unit size.
class BandFit {
 public:
  struct Window {
    Index count;
    const double* weights;
    const double* responses;
    const double* widths;
    double tilt;
  };

  // It leaves the basis with other weights.
  void minimise(WindowBasis& basis, const Window& window, double* coefs, Index terms);

 private:
  // A row's room for its pull, and its residual beyond the band, on one side; and their changes.
  struct Side {
    double room;
    double beyond;
    double room_change;
    double beyond_change;
  };
  struct Row {
    std::array<Side, 2> sides;
    double share;
    double residual;
    double softness;
  };

  bool settles_by_newton(WindowBasis& basis, const Window& window, double* coefs);
  // Sets the changes, for products of `target` over each row's share, and returns their reach.
  double find_step(WindowBasis& basis, const Window& window, double target, bool corrects);
  double gap_after(double length) const;

  std::vector<Row> rows_;
  std::vector<double> values_;
  std::vector<double> moves_;
  std::vector<double> step_;
};

}  // namespace kernfit
