#include "kernel/permuted.h"

#include <numeric>

namespace kernfit {
namespace {

// Rows of a kernel matrix less its row and column means, as the columns of a block.
class CentredRows {
 public:
  CentredRows(const Runtime& runtime, const KernelOperator& matrix)
      : matrix_(matrix), instructions_(runtime.instructions), means_(matrix.rows(), 1) {
    const double share = 1 / static_cast<double>(matrix.rows());
    matrix.multiply(runtime, Matrix<double>(matrix.rows(), 1, share), means_);
    mean_ = share * std::accumulate(means_.data, means_.data + means_.rows, 0.0);
  }

  Matrix<float> operator()(Range rows) const {
    const Matrix<double> values(matrix_.rows(), rows.count);
    matrix_.fill<double>(instructions_, {0, matrix_.rows()}, rows, values);
    for (Index col = 0; col < rows.count; ++col) {
      const double shift = mean_ - means_(rows.first + col, 0);
      for (Index j = 0; j < values.rows; ++j) values(j, col) += shift - means_(j, 0);
    }
    return Matrix<float>::copy_of(View<double>(values));
  }

 private:
  const KernelOperator& matrix_;
  InstructionSet instructions_;
  Matrix<double> means_;
  double mean_ = 0;
};

// The sum over j < count of stored[j] * row[order[j] - 1], in several sums that do not wait for
// each other.
double gathered_product(const float* stored, const float* row, const int* order, Index count) {
  float a = 0;
  float b = 0;
  float c = 0;
  float d = 0;
  Index j = 0;
  for (; j + 4 <= count; j += 4) {
    a += stored[j] * row[order[j] - 1L];
    b += stored[j + 1] * row[order[j + 1] - 1L];
    c += stored[j + 2] * row[order[j + 2] - 1L];
    d += stored[j + 3] * row[order[j + 3] - 1L];
  }
  for (; j < count; ++j) a += stored[j] * row[order[j] - 1L];
  return static_cast<double>(a) + b + c + d;
}

Index start_of_row(Index row) { return row * (row + 1) / 2; }

}  // namespace

std::vector<double> permuted_products(const Runtime& runtime, const KernelOperator& k,
                                      const KernelOperator& l, View<const int> orders) {
  const Index count = k.rows();
  const Blocks blocks{count, 8};
  const Matrix<float> triangle(start_of_row(count), 1);
  const CentredRows rows_of_k(runtime.part(0, 0), k);
  parallel_for(k.schedule(runtime.part(0, 0)), blocks.count(), [&](Index block) {
    const Range rows = blocks[block];
    const Matrix<float> values = rows_of_k(rows);
    for (Index i = rows.first; i < rows.end(); ++i) {
      std::copy_n(values.column(i - rows.first), i + 1, triangle.data + start_of_row(i));
    }
  });

  const Matrix<int> inverses(count, orders.cols);
  for (Index p = 0; p < orders.cols; ++p) {
    for (Index i = 0; i < count; ++i) inverses(orders(i, p) - 1, p) = static_cast<int>(i);
  }
  const CentredRows rows_of_l(runtime.part(0, 0), l);
  const Matrix<double> sums(orders.cols, blocks.count(), 0);
  parallel_for(l.schedule(runtime), blocks.count(), [&](Index block) {
    const Range rows = blocks[block];
    const Matrix<float> values = rows_of_l(rows);
    for (Index p = 0; p < orders.cols; ++p) {
      for (Index at = rows.first; at < rows.end(); ++at) {
        const Index i = inverses(at, p);
        const float* stored = triangle.data + start_of_row(i);
        const float* row = values.column(at - rows.first);
        sums(p, block) += 2 * gathered_product(stored, row, orders.column(p), i) +
                          static_cast<double>(stored[i]) * row[at];
      }
    }
  });
  std::vector<double> totals(orders.cols, 0);
  add_column_sums(sums.transposed(), totals.data());
  return totals;
}

}  // namespace kernfit
