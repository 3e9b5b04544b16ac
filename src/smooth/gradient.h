#pragma once

#include "smooth/smoother.h"

namespace kernfit {

// How left-out estimates move with the kernel's values. For a source of totals w and wy, where the
// basis is p, the derivative of a squared error in its kernel value is
//
//   c0 (a'p) (wy - w b'p) + c1 w (a'p)^2 + c2 w + c3 wy,
//
// of which the last three terms come from the protection. Each column holds a, b and c.
class Adjoints {
 public:
  Adjoints(const Smoother& smoother, Index count)
      : size_(smoother.basis.count()), columns_(2 * size_ + 4, count, 0) {}

  double* of(Index omission) const { return columns_.column(omission); }

  // Adds the derivatives in the log bandwidths for the `listed` omissions to their columns of
  // `gradients`. Only the sum over the columns has a meaning.
  void add_gradients(const Runtime& runtime, const Smoother& smoother, const Omissions& omissions,
                     const std::vector<Index>& listed, View<double> gradients) const;

 private:
  Index size_;
  Matrix<double> columns_;
};

}  // namespace kernfit
