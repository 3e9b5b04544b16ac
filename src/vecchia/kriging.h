#pragma once

// Predicts each target from its own neighbours: its nearest rows, and a few of each sparser level,
// which reach across a gap.
//
// Plain kriging would jump wherever a row joins the neighbours. So each has a share, which falls
// to 0 at their edge, and the prediction is the mean over t in (0, 1) of kriging from the rows
// whose share is above t. In the order of their shares, one Cholesky factor serves every t.

#include "vecchia/levels.h"
#include "vecchia/local_system.h"

namespace kernfit {

struct KrigingTargets {
  View<const double> x;
  // The same rows, as the levels see them.
  View<const double> points;
  // Optional. A target has no neighbours in its own group.
  const int* groups = nullptr;
  const int* row_groups = nullptr;
};

struct NeighborCounts {
  Index near;
  Index far;
};

// Each has a row for each target, whose weights on the data's rows are w.
struct Kriged {
  // w' columns
  View<double> values;
  // (w^2)' squared_columns
  View<double> squares;
  // The expected squared error of the function, where the kernel is its covariance.
  double* variances;
  // Optional: w itself, in a matrix of zeros.
  View<double> weights;
};

void krige(const Runtime& runtime, const NoisyKernel& matrix, const Levels& levels,
           const KrigingTargets& targets, NeighborCounts counts, View<const double> columns,
           View<const double> squared_columns, const Kriged& out);

}  // namespace kernfit
