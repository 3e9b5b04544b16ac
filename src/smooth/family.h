#pragma once

#include "runtime/index.h"
#include "runtime/machine.h"

namespace kernfit {

// A link and a variance function, as in R's family objects. R/family.R lists both sets of
// names in the same order.
struct Family {
  enum class Link {
    kIdentity,
    kLog,
    kLogit,
    kProbit,
    kCloglog,
    kCauchit,
    kInverse,
    kSqrt,
    kInverseSquare
  };
  enum class Variance { kConstant, kBinomial, kMean, kSquare, kCube };

  // Linear predictors at which the mean is valid and not extreme.
  struct Limits {
    double lower;
    double upper;
  };

  Link link;
  Variance variance;
  // The mean response of all the data, which sets the scale.
  double overall_mean;

  // Where a local fit starts, and how far it may go, given its window's mean response.
  double start(double local_mean) const;
  Limits limits(double local_mean) const;
  // The size of a change in the linear predictor that matters.
  double scale(double local_mean) const;

  // The weights and residuals of one step of Fisher scoring. Past the limits, the log likelihood
  // goes on as a parabola. So it always has a maximum, also under separation, and a source of
  // faint weight at which a straight line has left the valid range cannot stop the fit.
  void linearise(InstructionSet instructions, Limits limits, const double* predictors,
                 const double* responses, Index count, double* weights, double* residuals) const;
};

}  // namespace kernfit
