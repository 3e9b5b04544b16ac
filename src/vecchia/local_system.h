#pragma once

#include "kernel/operator.h"

namespace kernfit {

// The covariance A = K + diag(noises) of the responses.
struct NoisyKernel {
  KernelOperator kernel;
  const double* noises;
};

// A among a few rows, with its Cholesky factor. It runs on the calling thread.
class LocalSystem {
 public:
  LocalSystem(InstructionSet instructions, const NoisyKernel& matrix, const Index* rows,
              Index count);

  // False where A is singular, even with this share of its diagonal added.
  [[nodiscard]] bool factorise(double jitter = 0);

  Index count() const { return x_.rows; }
  const Matrix<double>& x() const { return x_; }
  const Matrix<double>& lower() const { return lower_; }
  KernelOperator kernel() const { return matrix_.kernel.among(Rows::all(x_)); }
  // The system's rows of a matrix that has a row for each of the data's.
  Matrix<double> gathered(View<const double> all) const {
    return Rows::listed(all, rows_, count()).copy();
  }
  double noise(Index i) const { return matrix_.noises[rows_[i]]; }

 private:
  InstructionSet instructions_;
  const NoisyKernel& matrix_;
  const Index* rows_;
  Matrix<double> x_;
  Matrix<double> lower_;
};

// How many systems of this size make a task of a few milliseconds.
inline Index systems_per_task(Index size) { return std::max<Index>(1, 500000 / (size * size + 1)); }

}  // namespace kernfit
