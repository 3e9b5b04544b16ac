#pragma once

#include <vector>

#include "kernel/operator.h"
#include "perceptron/losses.h"
#include "runtime/constants.h"

namespace kernfit {

// Every epoch visits the rows in the same `order`. Targets and coefficients have a column per row.
struct Descent {
  Loss loss = Loss::kPerceptron;
  View<const double> targets;
  const double* weights = nullptr;
  const double* steps = nullptr;
  std::vector<Index> order;
  Index epochs = 1;
  // The epoch in which the mistakes come to exceed this is the last.
  double most_mistakes = kInfinity;
};

struct Path {
  Matrix<double> last;
  // The mean of the coefficients after each step: of all steps for the perceptron (Freund and
  // Schapire, 1999), and of the last epoch's for the other losses.
  Matrix<double> averaged;
  // For each epoch, of each row just before its own step.
  std::vector<double> mistakes;
  std::vector<double> mean_loss;
};

// Stochastic gradient descent on f = sum_i coefs_i k(x_i, .), from the coefficients `start`. It
// ends early after an epoch that changes nothing.
Path descend(const Runtime& runtime, const KernelOperator& matrix, const Descent& descent,
             View<const double> start);

}  // namespace kernfit
