#pragma once

#include <array>
#include <vector>

#include "kernel/operator.h"

namespace kernfit {

// The whole of a symmetric matrix, in floats.
Matrix<float> whole_matrix(const Runtime& runtime, const KernelOperator& matrix);

// The kernel among the rows of two runs, which are numbered one after the other. Its columns come
// from the `whole` matrix if there is one. Otherwise they are computed when they are first wanted,
// and kept until `room` floats are full.
class KernelColumns {
 public:
  // The least room, in columns.
  static constexpr Index kBatch = 64;

  KernelColumns(const KernelOperator& matrix, View<const float> whole, Index room)
      : matrix_(matrix), whole_(whole), room_(room), kept_(room) {}

  void choose(std::array<Range, 2> runs);
  Index size() const { return runs_[0].count + runs_[1].count; }
  Index source(Index row) const {
    return row < runs_[0].count ? runs_[0].first + row : runs_[1].first + row - runs_[0].count;
  }

  // out = K[rows, rows]
  void among(const Runtime& runtime, const std::vector<Index>& rows, View<float> out) const;
  // values -= K[, rows] * coefs
  void subtract(const Runtime& runtime, const std::vector<Index>& rows, const double* coefs,
                double* values);

 private:
  std::vector<Index> sources(const std::vector<Index>& rows) const;
  // Runs `work(rows, place)` on parts of the runs, whose first row has that number here.
  void in_parts(const Runtime& runtime, const std::function<void(Range, Index)>& work) const;
  void keep(const Runtime& runtime, const Index* rows, Index count);

  const KernelOperator& matrix_;
  View<const float> whole_;
  Index room_;
  Buffer<float> kept_;
  std::array<Range, 2> runs_;
  // Each row's column among those that are kept, or -1.
  std::vector<Index> slots_;
  Index used_ = 0;
};

}  // namespace kernfit
