#pragma once

#include "runtime/matrix.h"
#include "runtime/runtime.h"

namespace kernfit {

// A matrix with the same number of entries in every row. Entry k of row i has `values(i, k)`, in
// the column `places(i, k)`, counted from 1. Without places the matrix is dense.
struct SparseRows {
  View<const int> places;
  View<const double> values;

  Index column(Index row, Index entry) const {
    return places.cols == 0 ? entry : places(row, entry) - 1;
  }
};

// out = left' right
void cross_multiply(const Runtime& runtime, const SparseRows& left, const SparseRows& right,
                    View<double> out);

// out = left right
void multiply(const Runtime& runtime, const SparseRows& left, View<const double> right,
              View<double> out);

// The diagonal of rows square rows', for a symmetric `square`.
void quadratic_forms(const Runtime& runtime, const SparseRows& rows, View<const double> square,
                     double* out);

}  // namespace kernfit
