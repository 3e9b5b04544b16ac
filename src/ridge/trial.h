#pragma once

// What one trial of a search needs: P, the inverse of K + mu I on the vectors that are orthogonal
// to the orthonormal columns of Q, and the logarithm of the determinant on those vectors.

#include <optional>
#include <vector>

#include "kernel/operator.h"

namespace kernfit {

// P = (I - Z Z') / mu
struct LowRankInverse {
  Matrix<double> z;
  std::vector<double> diagonal;
  double log_determinant = 0;
};

// For a K whose rank is low to within rounding, as a smooth kernel's is in few dimensions. It costs
// rows times rank squared, and gives up early on any other K.
std::optional<LowRankInverse> low_rank_inverse(const Runtime& runtime, const KernelOperator& matrix,
                                               View<const double> q, double mu);

// P = solve(L L') - less less'
struct FullInverse {
  Triangle<double> factor;
  Matrix<double> less;
  double log_determinant = 0;
};

// Nothing where K + mu I is singular to working precision.
std::optional<FullInverse> full_inverse(const Runtime& runtime, const KernelOperator& matrix,
                                        View<const double> q, double mu);

// out = P v
void multiply(const Runtime& runtime, const FullInverse& inverse, View<const double> v,
              View<double> out);

// The diagonal of P.
void inverse_diagonal(const Runtime& runtime, const FullInverse& inverse, double* out);

}  // namespace kernfit
