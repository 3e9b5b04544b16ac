#pragma once

#include <vector>

#include "smooth/gradient.h"
#include "smooth/smoother.h"

namespace kernfit {

// The textbook fit at one of the data's points.
struct PointFit {
  // For each response, the estimate and the sum of k w y.
  View<const double> estimates;
  View<const double> sums;
  // The sum of k w, the first entry of the inverse of X'WX, and k(t, t).
  double mass;
  double inverse;
  double diagonal;
  // The estimates' error over the tolerance.
  double slack;
};

// Leaving out, by way of the fit with all the data: rows of leverage h and mean response y are
// estimated by (fit - h y) / (1 - h). This divides the fit's error by 1 - h.
class LeverageRule {
 public:
  LeverageRule(const Smoother& smoother, const Omissions& omissions, View<double> estimates);

  // The distinct points are the targets, and each has a run of omissions.
  const Rows& targets() const { return targets_; }
  Range run(Index target) const { return {firsts_[target], firsts_[target + 1] - firsts_[target]}; }

  // False where the rule would lose too many digits, or the window must be widened.
  bool apply(Index omission, const PointFit& fit) const;
  // After that, one column of `Adjoints`, from the first row of the inverse and the coefficients.
  void differentiate(Index omission, const PointFit& fit, View<const double> inverse,
                     View<const double> coefs, double* adjoint) const;

 private:
  // The same fit without an omission.
  struct Rest;
  Rest without(Index omission, const PointFit& fit) const;

  const Smoother& smoother_;
  const Omissions& omissions_;
  View<double> estimates_;
  Rows targets_;
  std::vector<Index> points_;
  std::vector<Index> firsts_;
};

}  // namespace kernfit
