#pragma once

#include <vector>

#include "runtime/matrix.h"
#include "runtime/runtime.h"

namespace kernfit {

// Ridge regression in one predictor: with C = K + diag(noise) and an unpenalised basis X, it solves
// C alpha + X beta = y and X' alpha = 0.
struct StateSpace {
  // From 1 to 3: the spline's order, or nu + 1/2.
  int order = 2;
  // A Matern kernel, or else a spline, whose basis is the polynomials below its order.
  bool decays = false;
  // For a Matern kernel, whether the basis is a constant or empty.
  bool intercept = true;
  // The kernel sees differences times this: sqrt(2 nu) / bandwidth, or 1 / scale.
  double rate = 1;
  // In rising order.
  const double* knots = nullptr;
  // The noise at a knot is `penalty` times its `variances`.
  const double* variances = nullptr;
  double penalty = 0;
  View<const double> y;

  Index size() const { return y.rows; }
  Index basis_size() const { return decays ? static_cast<Index>(intercept) : order; }
};

struct KalmanSolution {
  // For a spline, in the basis (x - first knot)^j / j!, given a prior that starts at that knot.
  Matrix<double> beta;
  // y' alpha for each column.
  std::vector<double> quadratic;
  // log det(C) + log det(X' solve(C, X)).
  double log_determinant = 0;
};

// By a Kalman filter and the disturbance smoother of de Jong (1989). `inverse_diagonal` receives
// d alpha_k / d y_k, so that one less a knot's leverage is its noise times that.
KalmanSolution kalman_smooth(const Runtime& runtime, const StateSpace& model, View<double> alpha,
                             double* inverse_diagonal);

struct KalmanEstimates {
  Matrix<double> values;
  // Of the first column. Where the fit has a kink, they are the slopes on its right.
  std::vector<double> slopes;
  // Of f given the data, in the Gaussian-process view of the fit.
  std::vector<double> variances;
};

// The fit at points in rising order, by the smoother of Rauch, Tung and Striebel (1965).
KalmanEstimates kalman_predict(const Runtime& runtime, const StateSpace& model,
                               const std::vector<double>& points);

}  // namespace kernfit
