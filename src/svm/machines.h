#pragma once

#include <vector>

#include "kernel/operator.h"

namespace kernfit {

// The machines of one kernel: one for each pair of classes, or a single one where the rows are one
// group. With folds, each is fitted once without every fold.
struct Machines {
  // The rows are sorted into these. Of a pair, the later is the positive class.
  std::vector<Range> groups;
  // A row's bound is its weight times the cost.
  const double* weights;
  // For a regression.
  const double* targets;
  double epsilon;
  // For novelties, the share of the bounds that the coefficients add up to.
  double nu;
  // Counted from 1. Without them `fold_count` is 0.
  const int* folds;
  Index fold_count;
  // Rising. Each starts from the solution of the last, and is not tried if that fell short.
  std::vector<double> costs;
  double tolerance;
  double most_steps;
  // Whether the kernel is so dear, or so often wanted, that its whole matrix is worth storing.
  bool stores;

  Index rivals() const { return std::max<Index>(static_cast<Index>(groups.size()) - 1, 1); }
  Index pairs() const { return rivals() * (rivals() + 1) / 2; }
};

// Pairs are in the order 01, 02, 12, 03 and so on.
struct MachineFits {
  // For each cost, a column for each of a row's rival classes: its coefficient, or with folds its
  // decision value when it was held out.
  View<double> values;
  // A column for each cost, and a row for each fold of each pair. A gap is 1 if it was not tried.
  View<double> intercepts;
  View<double> gaps;
};

void fit_machines(const Runtime& runtime, const KernelOperator& matrix, const Machines& machines,
                  const MachineFits& out);

}  // namespace kernfit
