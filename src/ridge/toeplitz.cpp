#include "ridge/toeplitz.h"

#include <cmath>
#include <numeric>

#include "linalg/cholesky.h"
#include "linalg/multiply.h"

namespace kernfit {
namespace {

// Smaller shares are taken for 0, because their products would be subnormal, and slow.
constexpr double kNegligible = 1e-60;

double dot(const double* a, const double* b, Index count) {
  return std::transform_reduce(a, a + count, b, 0.0);
}

// Runs step(0), ..., step(count - 1) in turn, with a look for interrupts now and then.
template <typename Step>
void for_each_lag(const Runtime& runtime, Index count, const Step& step) {
  const Blocks blocks{count, 512};
  parallel_for(runtime.on_main_thread(), blocks.count(), [&](Index task) {
    for (Index k = 0; k < blocks[task].count; ++k) step(blocks[task].first + k);
  });
}

// The errors of predicting a row from the k before it are filter' (y_k, ..., y_0), of this
// variance.
struct Prediction {
  std::vector<double> filter;
  double variance = 0;
  double log_determinant = 0;
};

// Levinson's recursion. Overwrites `sides` with solve(A, sides), where `column` is A's first.
std::optional<Prediction> solve_toeplitz(const Runtime& runtime, const std::vector<double>& column,
                                         double least_variance, View<double> sides) {
  const Index count = sides.rows;
  const std::vector<double> reversed(column.rbegin(), column.rend());
  Prediction found{std::vector<double>(count, 0), column[0]};
  double* filter = found.filter.data();
  filter[0] = 1;
  for_each_lag(runtime, count, [&](Index k) {
    if (!(found.variance > least_variance)) return;
    const double* covariances = reversed.data() + (count - 1 - k);
    const double reflection = -dot(filter, covariances, k) / found.variance;
    for (Index j = 0; 2 * j <= k && std::abs(reflection) > kNegligible; ++j) {
      const double early = filter[j];
      const double late = filter[k - j];
      filter[j] = early + reflection * late;
      filter[k - j] = late + reflection * early;
    }
    found.variance *= (1 - reflection) * (1 + reflection);
    found.log_determinant += std::log(found.variance);
    for (Index col = 0; col < sides.cols; ++col) {
      double* solved = sides.column(col);
      const double step = (solved[k] - dot(solved, covariances, k)) / found.variance;
      for (Index j = 0; j < k; ++j) solved[j] += step * filter[k - j];
      solved[k] = step;
    }
  });
  if (!(found.variance > least_variance)) return std::nullopt;
  return found;
}

// Adds `multiple` times the sums of the diagonals of left right'.
void add_lag_sums(const Runtime& runtime, View<const double> left, View<const double> right,
                  double multiple, std::vector<double>& sums) {
  for_each_lag(runtime, left.rows, [&](Index lag) {
    for (Index col = 0; col < left.cols; ++col) {
      sums[lag] += multiple * dot(left.column(col) + lag, right.column(col), left.rows - lag);
    }
  });
}

// By Gohberg and Semencul's formula for solve(A) in terms of the last filter.
std::vector<double> inverse_lag_sums(const Runtime& runtime, const Prediction& last) {
  const auto count = static_cast<Index>(last.filter.size());
  const double* filter = last.filter.data();
  std::vector<double> sums(count);
  std::vector<double> tapered(count);
  for (Index j = 0; j < count; ++j) tapered[j] = static_cast<double>(count - 2 * j) * filter[j];
  for_each_lag(runtime, count, [&](Index lag) {
    const double plain = dot(filter, filter + lag, count - lag);
    const double weighted = dot(tapered.data(), filter + lag, count - lag);
    sums[lag] = (weighted - static_cast<double>(lag) * plain) / last.variance;
  });
  return sums;
}

}  // namespace

std::optional<ToeplitzInverse> toeplitz_inverse(const Runtime& runtime,
                                                const KernelOperator& matrix, View<const double> q,
                                                View<const double> y, double mu) {
  const InstructionSet instructions = runtime.instructions;
  const Index count = matrix.rows();
  std::vector<double> column(count);
  matrix.fill<double>(instructions, {0, count}, {0, 1}, {column.data(), count, 1, count});
  const double size = column[0];
  for (double& value : column) value = std::abs(value) < kNegligible * size ? 0 : value;
  column[0] += mu;

  const Matrix<double> sides(count, q.cols + y.cols);
  const View<double> less = sides.col_block({0, q.cols});
  const View<double> alpha = sides.col_block({q.cols, y.cols});
  copy_into(q, less);
  copy_into(y, alpha);
  const auto last = solve_toeplitz(runtime.part(0, 0.7), column, 1e-10 * size, sides);
  if (!last) return std::nullopt;
  std::vector<double> lag_sums = inverse_lag_sums(runtime.part(0.7, 0.9), *last);
  double log_determinant = last->log_determinant;
  if (q.cols > 0) {
    // P = solve(A) - less less'
    const Matrix<double> inner(q.cols, q.cols);
    multiply<double>(instructions, q.transposed(), less, inner);
    if (!factorise_block<double>(instructions, inner)) return std::nullopt;
    whiten_rows<double>(instructions, inner, less);
    for (Index j = 0; j < q.cols; ++j) log_determinant += 2 * std::log(inner(j, j));
    const Matrix<double> along(q.cols, y.cols);
    multiply<double>(instructions, less.transposed(), y, along);
    multiply<double>(instructions, less, along, alpha, Update::kSubtract);
    add_lag_sums(runtime.part(0.9, 1), less, less, -1, lag_sums);
  }
  return ToeplitzInverse{Matrix<double>::copy_of(alpha), std::move(lag_sums), log_determinant};
}

std::vector<double> toeplitz_gradient(const Runtime& runtime, const KernelOperator& matrix,
                                      const double* lag_sums, double multiple,
                                      View<const double> left, View<const double> right,
                                      Index count) {
  const Index rows = matrix.rows();
  // A diagonal below the main one counts twice, for its mirror image.
  std::vector<double> weights(rows);
  for (Index lag = 0; lag < rows; ++lag) weights[lag] = 2 * multiple * lag_sums[lag];
  add_lag_sums(runtime, left, right, 2, weights);
  weights[0] /= 2;
  std::vector<double> gradient(count + 1, 0);
  const Matrix<double> by_row(rows, count, 0);
  matrix.differentiate(runtime.instructions, {0, rows}, {0, 1}, {weights.data(), rows, 1, rows},
                       {{}, by_row});
  add_column_sums(by_row, gradient.data());
  gradient[count] = weights[0];
  return gradient;
}

}  // namespace kernfit
