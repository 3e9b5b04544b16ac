#pragma once

// A trial (ridge/trial.h) of a stationary kernel on evenly spaced rows. K is then Toeplitz: a value
// depends on the lag alone. So a trial costs the square of the rows, and one column of K.

#include <optional>
#include <vector>

#include "kernel/operator.h"

namespace kernfit {

struct ToeplitzInverse {
  // P y
  Matrix<double> alpha;
  // The sums of P's diagonals, from the main one down.
  std::vector<double> lag_sums;
  double log_determinant = 0;
};

// Nothing where K + mu I is singular to working precision.
std::optional<ToeplitzInverse> toeplitz_inverse(const Runtime& runtime,
                                                const KernelOperator& matrix, View<const double> q,
                                                View<const double> y, double mu);

// As criterion_gradient(), for M = multiple P + left right'.
std::vector<double> toeplitz_gradient(const Runtime& runtime, const KernelOperator& matrix,
                                      const double* lag_sums, double multiple,
                                      View<const double> left, View<const double> right,
                                      Index count);

}  // namespace kernfit
