#include "ridge/gradient.h"

#include <optional>

#include "linalg/multiply.h"

namespace kernfit {
namespace {

// Both add M's terms in P to `weight`, which holds M's `cols` from the diagonal down.
void add_full_terms(InstructionSet instructions, const Sensitivity& parts, Range cols,
                    View<double> weight) {
  const View<const double> below = parts.inverse.row_block({cols.first, weight.rows});
  for (Index col = 0; col < cols.count && parts.multiple != 0; ++col) {
    const double* values = below.column(cols.first + col);
    for (Index i = 0; i < weight.rows; ++i) weight(i, col) += parts.multiple * values[i];
  }
  if (parts.squares.cols == 0) return;
  const auto scaled = Matrix<double>::copy_of(parts.inverse.col_block(cols));
  for (Index col = 0; col < cols.count; ++col) {
    for (Index i = 0; i < scaled.rows; ++i) scaled(i, col) *= parts.squares(i, 0);
  }
  multiply<double>(instructions, below, scaled, weight, Update::kAdd);
}

// For a low-rank P they are diag(d) + Z W' + W Z'.
class LowRankTerms {
 public:
  LowRankTerms(const Runtime& runtime, const Sensitivity& parts)
      : z_(parts.z), w_(z_.rows, z_.cols), d_(z_.rows, parts.multiple / parts.mu) {
    std::vector<double> squares(z_.rows, 0);
    for (Index i = 0; i < z_.rows && parts.squares.cols > 0; ++i) {
      squares[i] = parts.squares(i, 0) / parts.mu / parts.mu;
      d_[i] += squares[i];
    }
    for (Index j = 0; j < z_.cols; ++j) {
      for (Index i = 0; i < z_.rows; ++i) w_(i, j) = squares[i] * z_(i, j);
    }
    const Matrix<double> inner(z_.cols, z_.cols);
    multiply<double>(runtime, z_.transposed(), w_, inner);
    for (Index j = 0; j < z_.cols; ++j) {
      inner(j, j) -= parts.multiple / parts.mu;
      for (Index i = 0; i < z_.cols; ++i) inner(i, j) /= 2;
      for (Index i = 0; i < z_.rows; ++i) w_(i, j) = -w_(i, j);
    }
    multiply<double>(runtime, z_, inner, w_, Update::kAdd);
  }

  void add(InstructionSet instructions, Range cols, View<double> weight) const {
    const Range below{cols.first, weight.rows};
    multiply<double>(instructions, z_.row_block(below), w_.row_block(cols).transposed(), weight,
                     Update::kAdd);
    multiply<double>(instructions, w_.row_block(below), z_.row_block(cols).transposed(), weight,
                     Update::kAdd);
    for (Index col = 0; col < cols.count; ++col) weight(col, col) += d_[cols.first + col];
  }

 private:
  View<const double> z_;
  Matrix<double> w_;
  std::vector<double> d_;
};

}  // namespace

std::vector<double> criterion_gradient(const Runtime& runtime, const KernelOperator& matrix,
                                       const Sensitivity& sensitivity, Index count) {
  const InstructionSet instructions = runtime.instructions;
  std::optional<LowRankTerms> low_rank;
  if (sensitivity.inverse.cols == 0) low_rank.emplace(runtime.part(0, 0), sensitivity);
  const Blocks blocks{matrix.rows(), 192};
  const Matrix<double> sums(count + 1, blocks.count(), 0);
  // A task takes the columns of one block, from the diagonal down.
  parallel_for(matrix.schedule(runtime), blocks.count(), [&](Index j) {
    const Range cols = blocks[j];
    const Range below{cols.first, matrix.rows() - cols.first};
    const Matrix<double> weight(below.count, cols.count);
    multiply<double>(instructions, sensitivity.left.row_block(below),
                     sensitivity.right.row_block(cols).transposed(), weight);
    if (low_rank) {
      low_rank->add(instructions, cols, weight);
    } else {
      add_full_terms(instructions, sensitivity, cols, weight);
    }

    // The blocks below the diagonal count twice, for their mirror images.
    for (Index col = 0; col < cols.count; ++col) {
      sums(count, j) += weight(col, col);
      for (Index i = cols.count; i < below.count; ++i) weight(i, col) *= 2;
    }
    const Matrix<double> by_row(blocks.size, count, 0);
    for (Index i = j; count > 0 && i < blocks.count(); ++i) {
      const Range rows{blocks[i].first - below.first, blocks[i].count};
      matrix.differentiate(instructions, blocks[i], cols, weight.row_block(rows),
                           {{}, by_row.row_block({0, rows.count})});
    }
    add_column_sums(by_row, sums.column(j));
  });
  std::vector<double> gradient(count + 1, 0);
  for (Index j = 0; j < blocks.count(); ++j) {
    for (Index i = 0; i <= count; ++i) gradient[i] += sums(i, j);
  }
  return gradient;
}

}  // namespace kernfit
