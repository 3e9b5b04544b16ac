#include "ridge/trial.h"

#include <cmath>

#include "linalg/cholesky.h"
#include "linalg/inverse.h"
#include "linalg/multiply.h"

namespace kernfit {
namespace {

constexpr Index kMostLowRank = 300;

// Fills columns of `factor` by greedy pivots until no diagonal entry of K - F F' is above `floor`,
// and counts them. The blocks of kernel/pivoted.h would cost more than all of this does.
std::optional<Index> pivot_down_to(double floor, InstructionSet instructions,
                                   const KernelOperator& matrix, std::vector<double> residual,
                                   View<double> factor) {
  const Index count = factor.rows;
  const double size = *std::max_element(residual.begin(), residual.end());
  for (Index rank = 0;; ++rank) {
    const Index at = std::max_element(residual.begin(), residual.end()) - residual.begin();
    if (residual[at] <= floor) return rank;
    // A Gaussian's pivots fall fastest in one dimension, with the square of their number.
    const double used = static_cast<double>(rank) / static_cast<double>(factor.cols);
    if (rank == factor.cols || residual[at] > 4 * size * std::pow(floor / size, used * used)) {
      return std::nullopt;
    }
    const View<double> fresh = factor.col_block({rank, 1});
    matrix.fill<double>(instructions, {0, count}, {at, 1}, fresh);
    multiply<double>(instructions, factor.col_block({0, rank}),
                     factor.block({at, 1}, {0, rank}).transposed(), fresh, Update::kSubtract);
    const double scale = 1 / std::sqrt(residual[at]);
    for (Index i = 0; i < count; ++i) {
      fresh.data[i] *= scale;
      residual[i] -= fresh.data[i] * fresh.data[i];
    }
    residual[at] = 0;
  }
}

// x <- x solve(t(L)), where L L' = x' x + shift I. Returns that matrix's log determinant.
std::optional<double> whiten_columns(InstructionSet instructions, View<double> x, double shift) {
  if (x.cols == 0) return 0;
  const Matrix<double> inner(x.cols, x.cols);
  multiply<double>(instructions, x.transposed(), x, inner);
  for (Index j = 0; j < x.cols; ++j) inner(j, j) += shift;
  if (!factorise_block<double>(instructions, inner)) return std::nullopt;
  whiten_rows<double>(instructions, inner, x);
  double total = 0;
  for (Index j = 0; j < x.cols; ++j) total += 2 * std::log(inner(j, j));
  return total;
}

// out <- out - a a' v
void subtract_square(InstructionSet instructions, View<const double> a, View<const double> v,
                     View<double> out) {
  const Matrix<double> along(a.cols, v.cols);
  multiply<double>(instructions, a.transposed(), v, along);
  multiply<double>(instructions, a, along, out, Update::kSubtract);
}

void subtract_row_squares(View<const double> a, double* out) {
  for (Index j = 0; j < a.cols; ++j) {
    const double* column = a.column(j);
    for (Index i = 0; i < a.rows; ++i) out[i] -= column[i] * column[i];
  }
}

}  // namespace

std::optional<LowRankInverse> low_rank_inverse(const Runtime& runtime, const KernelOperator& matrix,
                                               View<const double> q, double mu) {
  const Index count = matrix.rows();
  const auto rows = static_cast<double>(count);
  std::vector<double> diagonal(count);
  matrix.diagonal(runtime, diagonal.data());
  const double size = *std::max_element(diagonal.begin(), diagonal.end());
  // What the pivots leave out must be far below the penalty.
  if (!(mu > 1e-8 * std::sqrt(rows) * size)) return std::nullopt;
  const double floor = std::max(1e-9 * mu / rows, 1e-13 * size);

  const Index most = std::min(count / 3, kMostLowRank);
  const Matrix<double> z(count, q.cols + most);
  const auto rank = pivot_down_to(floor, runtime.instructions, matrix, std::move(diagonal),
                                  z.col_block({q.cols, most}));
  if (!rank) return std::nullopt;
  const View<double> factor = z.col_block({q.cols, *rank});
  subtract_square(runtime.instructions, q, factor, factor);
  const auto inner = whiten_columns(runtime.instructions, factor, mu);
  if (!inner) return std::nullopt;
  copy_into(q, z.col_block({0, q.cols}));
  const Index width = q.cols + *rank;
  std::vector<double> inverse_diagonal(count, 1);
  subtract_row_squares(z.col_block({0, width}), inverse_diagonal.data());
  for (double& value : inverse_diagonal) value /= mu;
  return LowRankInverse{Matrix<double>::copy_of(z.col_block({0, width})),
                        std::move(inverse_diagonal),
                        *inner + static_cast<double>(count - width) * std::log(mu)};
}

std::optional<FullInverse> full_inverse(const Runtime& runtime, const KernelOperator& matrix,
                                        View<const double> q, double mu) {
  const Index count = matrix.rows();
  Triangle<double> factor(count);
  matrix.fill(runtime.part(0, 0.1), factor);
  double size = 0;
  for (Index i = 0; i < count; ++i) {
    size = std::max(size, std::abs(factor(i, i)));
    factor(i, i) += mu;
  }
  if (!factorise(runtime.part(0.1, 1), factor)) return std::nullopt;
  for (Index i = 0; i < count; ++i) {
    if (!(factor(i, i) * factor(i, i) > 1e-10 * size)) return std::nullopt;
  }

  // P = solve(A) - solve(A) Q solve(Q' solve(A) Q) Q' solve(A), with A = K + mu I.
  auto less = Matrix<double>::copy_of(q);
  solve_lower<double>(runtime, factor, less);
  const auto inner = whiten_columns(runtime.instructions, less, 0);
  if (!inner) return std::nullopt;
  solve_upper<double>(runtime, factor, less);
  const double determinant = log_determinant(factor) + *inner;
  return FullInverse{std::move(factor), std::move(less), determinant};
}

void multiply(const Runtime& runtime, const FullInverse& inverse, View<const double> v,
              View<double> out) {
  copy_into(v, out);
  solve(runtime, inverse.factor, out);
  subtract_square(runtime.instructions, inverse.less, v, out);
}

void inverse_diagonal(const Runtime& runtime, const FullInverse& inverse, double* out) {
  inverse_diagonal(runtime, inverse.factor, out);
  subtract_row_squares(inverse.less, out);
}

}  // namespace kernfit
