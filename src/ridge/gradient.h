#pragma once

#include <vector>

#include "kernel/operator.h"

namespace kernfit {

// How a criterion changes with the matrix A whose inverse is P: d score = sum(M * dA), where
//   M = multiple P + left right' + P diag(squares) P.
// `left right'` must be symmetric. `squares` has one column, or none to leave its term out.
// Where `inverse` has no columns, P = (I - Z Z') / mu.
struct Sensitivity {
  View<const double> inverse;
  View<const double> z;
  double mu = 0;
  double multiple = 0;
  View<const double> left;
  View<const double> right;
  View<const double> squares;
};

// sum(M * dK / d log t) for each of the `count` parameters t, and last the trace of M.
std::vector<double> criterion_gradient(const Runtime& runtime, const KernelOperator& matrix,
                                       const Sensitivity& sensitivity, Index count);

}  // namespace kernfit
