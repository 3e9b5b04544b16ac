#pragma once

#include <vector>

#include "svm/columns.h"

namespace kernfit {

// One row of the problem that every support vector machine solves: to minimise
//
//   c'K c / 2 - targets'c + epsilon |c|_1
//
// over coefficients between their bounds, whose sum stays as it starts. The function is K c plus
// an intercept. Classes have the targets -1 and 1, and a bound of 0 on the other side.
struct DualRow {
  double target;
  double lower;
  double upper;
  double coef;
};

// Sequential minimal optimisation (Platt 1998) within working sets (Joachims 1999). A round solves
// for the free rows and the worst of the others, and then updates every row's residual at once.
class DualSolver {
 public:
  static constexpr Index kMostWorking = 2048;

  explicit DualSolver(KernelColumns& columns) : columns_(columns) {}

  void start(const Runtime& runtime, std::vector<DualRow> rows, double epsilon);
  // Goes on from this solution to the problem with `ratio` times the bounds.
  void widen(double ratio);
  // Whether no optimality condition is violated by more than `tolerance`, and the gap is no more.
  bool is_solved(double tolerance) const { return violation_ <= tolerance && gap_ <= tolerance; }
  // False if it could change nothing.
  bool run_round(const Runtime& runtime, double tolerance);

  double coef(Index row) const { return rows_[row].coef; }
  double value(Index row) const { return rows_[row].target - residuals_[row] + intercept_; }
  double intercept() const { return intercept_; }
  // The duality gap, as a share of the objective.
  double gap() const { return gap_; }
  // Since the start, or since the bounds were widened.
  Index steps() const { return steps_; }

 private:
  double rising(const DualRow& row) const;
  double falling(const DualRow& row) const;
  void measure();
  std::vector<Index> working_set() const;
  void optimise(InstructionSet instructions, const std::vector<Index>& set, View<const float> gram,
                double tolerance);

  KernelColumns& columns_;
  std::vector<DualRow> rows_;
  double epsilon_ = 0;
  // targets - K c
  std::vector<double> residuals_;
  Matrix<float> gram_;
  double intercept_ = 0;
  double violation_ = 0;
  double gap_ = 0;
  Index steps_ = 0;
};

}  // namespace kernfit
