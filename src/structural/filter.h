#pragma once

// The inverse of A = K + diag(noises) for a structural process, by the Kalman filter and the
// smoother of de Jong (1989). For m states, a row costs m^2 in `filter()` and `invert()`, and m for
// each column in `solve()`. A row whose noise is infinite is not observed.

#include <vector>

#include "structural/process.h"

namespace kernfit::structural {

// With P the states' covariance given the earlier rows, each row has a column of `gains`, P z; its
// `variances`, z' P z; and its `precisions`, 1 / (z' P z + noise).
template <typename T>
struct Filtered {
  View<T> gains;
  T* variances = nullptr;
  T* precisions = nullptr;
};

// False where A is singular to working precision.
bool filter(const Runtime& runtime, const Process& process, const double* noises,
            const Filtered<double>& out);

// solve(A, v)
void solve(const Runtime& runtime, const Process& process, const Filtered<const double>& filtered,
           View<const double> v, View<double> out);

struct Inverse {
  // For each row, the variance of f that the later rows would explain, were it not observed. The
  // diagonal of solve(A) is precision + precision^2 times this.
  std::vector<double> explained;
  // For each state, the derivatives of log det(A) in the logarithms of its variance and its range.
  std::vector<double> by_variance;
  std::vector<double> by_range;
};

// `by_range` costs as much again as the rest, and stays 0 without `ranges`.
Inverse invert(const Runtime& runtime, const Process& process,
               const Filtered<const double>& filtered, bool ranges);

}  // namespace kernfit::structural
