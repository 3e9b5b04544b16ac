#include "linalg/sparse.h"

#include <algorithm>

namespace kernfit {

void cross_multiply(const Runtime& runtime, const SparseRows& left, const SparseRows& right,
                    View<double> out) {
  set_all(out, 0);
  const Index entries = left.values.cols;
  // A matrix times itself needs only half the pairs of entries, and then that sum's transpose.
  const bool is_symmetric = left.values.data == right.values.data &&
                            left.places.data == right.places.data && out.rows == out.cols;
  // Any two tasks may add to the same cell, so they take turns.
  parallel_for(runtime.on_main_thread(), entries * right.values.cols, [&](Index task) {
    const Index first = task % entries;
    const Index second = task / entries;
    if (is_symmetric && first < second) return;
    const double share = is_symmetric && first == second ? 0.5 : 1;
    for (Index i = 0; i < left.values.rows; ++i) {
      out(left.column(i, first), right.column(i, second)) +=
          share * left.values(i, first) * right.values(i, second);
    }
  });
  if (!is_symmetric) return;
  for (Index j = 0; j < out.cols; ++j) {
    for (Index i = j; i < out.rows; ++i) out(i, j) = out(j, i) = out(i, j) + out(j, i);
  }
}

void multiply(const Runtime& runtime, const SparseRows& left, View<const double> right,
              View<double> out) {
  set_all(out, 0);
  parallel_for(runtime, right.cols, [&](Index j) {
    for (Index entry = 0; entry < left.values.cols; ++entry) {
      for (Index i = 0; i < out.rows; ++i) {
        out(i, j) += left.values(i, entry) * right(left.column(i, entry), j);
      }
    }
  });
}

void quadratic_forms(const Runtime& runtime, const SparseRows& rows, View<const double> square,
                     double* out) {
  constexpr Index kRowsPerTask = 1024;
  parallel_for(runtime, (rows.values.rows + kRowsPerTask - 1) / kRowsPerTask, [&](Index task) {
    const Index end = std::min((task + 1) * kRowsPerTask, rows.values.rows);
    for (Index i = task * kRowsPerTask; i < end; ++i) {
      out[i] = 0;
      for (Index first = 0; first < rows.values.cols; ++first) {
        const Index column = rows.column(i, first);
        double total = rows.values(i, first) * square(column, column);
        for (Index second = 0; second < first; ++second) {
          total += 2 * rows.values(i, second) * square(rows.column(i, second), column);
        }
        out[i] += rows.values(i, first) * total;
      }
    }
  });
}

}  // namespace kernfit
