#pragma once

#include <array>
#include <cstring>

#include "runtime/index.h"
#include "runtime/matrix.h"

namespace kernfit {

// Some rows of a design matrix, as a run or a list of indices. A factor column holds its codes.
struct Rows {
  View<const double> data;
  Range range;
  const Index* indices = nullptr;

  static Rows all(View<const double> data) { return {data, {0, data.rows}}; }
  static Rows listed(View<const double> data, const Index* indices, Index count) {
    return {data, {0, count}, indices};
  }

  Index count() const { return range.count; }
  Index source_row(Index i) const {
    return indices != nullptr ? indices[range.first + i] : range.first + i;
  }
  double operator()(Index i, Index column) const { return data.column(column)[source_row(i)]; }
  Rows slice(Range part) const { return {data, {range.first + part.first, part.count}, indices}; }

  template <typename T = double>
  Matrix<T> copy() const {
    Matrix<T> values(count(), data.cols);
    for (Index j = 0; j < data.cols; ++j) gather(j, 0, values.column(j));
    return values;
  }

  // Copies one column, less `origin`.
  template <typename T>
  void gather(Index column, double origin, T* out) const {
    const double* values = data.column(column);
    if (indices == nullptr) {
      // Compilers vectorise a run of fixed length at R's level of optimisation.
      constexpr Index kRun = 8;
      values += range.first;
      // Callers go column by column, and the processor does not foresee the jump.
      const double* later = column + 2 < data.cols ? values + 2 * data.col_step : values;
      Index i = 0;
      for (; i + kRun <= range.count; i += kRun) {
        __builtin_prefetch(later + i);
        std::array<T, kRun> run;
#pragma GCC unroll 8
        for (Index lane = 0; lane < kRun; ++lane)
          run[lane] = static_cast<T>(values[i + lane] - origin);
        std::memcpy(out + i, run.data(), sizeof(run));
      }
      for (; i < range.count; ++i) out[i] = static_cast<T>(values[i] - origin);
    } else {
      for (Index i = 0; i < range.count; ++i)
        out[i] = static_cast<T>(values[source_row(i)] - origin);
    }
  }
};

}  // namespace kernfit
