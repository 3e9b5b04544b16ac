#include "svm/dual.h"

#include <cmath>

#include "simd/ops.h"

namespace kernfit {

using simd::kBlocked;

double DualSolver::rising(const DualRow& row) const {
  if (row.coef >= row.upper) return -kBlocked;
  return row.coef < 0 ? epsilon_ : -epsilon_;
}

double DualSolver::falling(const DualRow& row) const {
  if (row.coef <= row.lower) return kBlocked;
  return row.coef > 0 ? -epsilon_ : epsilon_;
}

void DualSolver::start(const Runtime& runtime, std::vector<DualRow> rows, double epsilon) {
  rows_ = std::move(rows);
  epsilon_ = epsilon;
  steps_ = 0;
  residuals_.resize(rows_.size());
  std::vector<Index> used;
  std::vector<double> coefs;
  for (Index i = 0; i < columns_.size(); ++i) {
    residuals_[i] = rows_[i].target;
    if (rows_[i].coef == 0) continue;
    used.push_back(i);
    coefs.push_back(rows_[i].coef);
  }
  columns_.subtract(runtime, used, coefs.data(), residuals_.data());
  measure();
}

// Rows at a bound mostly stay there (DeCoste and Wagstaff 2000). With none, nothing changes.
void DualSolver::widen(double ratio) {
  const bool bounded = std::any_of(rows_.begin(), rows_.end(), [](const DualRow& row) {
    return row.coef != 0 && (row.coef == row.lower || row.coef == row.upper);
  });
  const double growth = bounded ? ratio : 1;
  for (Index i = 0; i < columns_.size(); ++i) {
    DualRow& row = rows_[i];
    row = {row.target, ratio * row.lower, ratio * row.upper, growth * row.coef};
    residuals_[i] = row.target + growth * (residuals_[i] - row.target);
  }
  steps_ = 0;
  measure();
}

void DualSolver::measure() {
  require_finite({residuals_.data(), columns_.size(), 1, columns_.size()});
  double highest = -kBlocked;
  double lowest = kBlocked;
  for (Index i = 0; i < columns_.size(); ++i) {
    highest = std::max(highest, residuals_[i] + rising(rows_[i]));
    lowest = std::min(lowest, residuals_[i] + falling(rows_[i]));
  }
  violation_ = highest - lowest;
  // Without a fold, a class may have no rows.
  if (highest < -kBlocked / 2) highest = lowest > kBlocked / 2 ? 0 : lowest;
  intercept_ = lowest > kBlocked / 2 ? highest : (highest + lowest) / 2;
  double gap = 0;
  double objective = 0;
  for (Index i = 0; i < columns_.size(); ++i) {
    const DualRow& row = rows_[i];
    const double error = residuals_[i] - intercept_;
    const double tube = epsilon_ * std::abs(row.coef);
    // A hard margin's huge cost must not multiply a residual's rounding.
    const double edge = epsilon_ + 1e-13;
    gap += row.upper * std::max(error - edge, 0.0) + row.lower * std::min(error + edge, 0.0) +
           tube - row.coef * error;
    objective += row.coef * (row.target + residuals_[i]) / 2 - tube;
  }
  gap_ = gap > 0 ? gap / (std::abs(objective) + gap) : 0;
}

// A free row counts as near enough to its condition to matter, unless they are too many.
std::vector<Index> DualSolver::working_set() const {
  using Ranked = std::pair<double, Index>;
  std::vector<Index> set;
  std::array<std::vector<Ranked>, 2> sides;
  const auto is_free = [&](Index i) {
    return rows_[i].coef != 0 && rows_[i].coef > rows_[i].lower && rows_[i].coef < rows_[i].upper;
  };
  for (Index i = 0; i < columns_.size(); ++i) {
    if (is_free(i)) set.push_back(i);
  }
  Index fresh = std::clamp<Index>(std::max(columns_.size() / 48, Index(set.size()) / 8), 32, 192);
  const bool crowded = static_cast<Index>(set.size()) + 2 * fresh > kMostWorking;
  if (crowded) {
    set.clear();
    fresh = kMostWorking / 2;
  }
  for (Index i = 0; i < columns_.size(); ++i) {
    const DualRow& row = rows_[i];
    if (row.lower == row.upper || (is_free(i) && !crowded)) continue;
    const double up = residuals_[i] + rising(row) - intercept_;
    const double down = intercept_ - residuals_[i] - falling(row);
    sides[up > down ? 0 : 1].emplace_back(-std::max(up, down), i);
  }
  for (std::vector<Ranked>& side : sides) {
    const auto end = side.begin() + std::min(fresh, static_cast<Index>(side.size()));
    std::nth_element(side.begin(), end, side.end());
    std::for_each(side.begin(), end, [&](const Ranked& one) { set.push_back(one.second); });
  }
  std::sort(set.begin(), set.end());
  return set;
}

// Residuals are measured from the intercept, so that floats resolve their last small differences.
void DualSolver::optimise(InstructionSet instructions, const std::vector<Index>& set,
                          View<const float> gram, double tolerance) {
  const simd::DualOps& ops = simd::table(instructions).dual;
  const Matrix<float> state(gram.rows, 4, 0);
  std::fill_n(state.column(1), gram.rows, -kBlocked);
  std::fill_n(state.column(2), gram.rows, kBlocked);
  const auto note = [&](Index k, double shift) {
    state(k, 1) = static_cast<float>(rising(rows_[set[k]]) - shift);
    state(k, 2) = static_cast<float>(falling(rows_[set[k]]) - shift);
  };
  // So is each row's own edge of the tube.
  std::vector<double> shifts(gram.cols);
  for (Index k = 0; k < gram.cols; ++k) {
    const double error = residuals_[set[k]] - intercept_;
    shifts[k] = error > 0 ? -epsilon_ : epsilon_;
    state(k, 0) = static_cast<float>(error + shifts[k]);
    state(k, 3) = gram(k, k);
    note(k, shifts[k]);
  }
  const simd::WorkingSet working{state.column(0), state.column(1), state.column(2), state.column(3),
                                 gram.rows};
  simd::Choice raised = ops.move_and_choose(working, 0, gram.data, gram.data);
  for (const Index last = steps_ + 50 * gram.cols; steps_ < last; ++steps_) {
    const Index i = raised.place;
    const auto [j, violation] = ops.choose_partner(working, raised, gram.column(i));
    if (!(violation > tolerance)) break;
    DualRow& up = rows_[set[i]];
    DualRow& down = rows_[set[j]];
    const double size = double{gram(i, i)} + gram(j, j);
    const double curvature =
        std::max(size - 2.0 * gram(j, i), simd::kLeastCurvature * size + 1e-20);
    // A coefficient stops at 0, where its slope changes.
    const double ceiling = up.coef < 0 ? 0 : up.upper;
    const double floor = down.coef > 0 ? 0 : down.lower;
    const double slope = raised.value - (state(j, 0) + state(j, 2));
    const double step = std::min({slope / curvature, ceiling - up.coef, down.coef - floor});
    if (!(step > 0)) break;
    // Rounding must not leave a coefficient a hair from its bound.
    up.coef = step > (1 - 1e-12) * (ceiling - up.coef) ? ceiling : up.coef + step;
    down.coef = step > (1 - 1e-12) * (down.coef - floor) ? floor : down.coef - step;
    note(i, shifts[i]);
    note(j, shifts[j]);
    raised = ops.move_and_choose(working, static_cast<float>(step), gram.column(i), gram.column(j));
  }
}

bool DualSolver::run_round(const Runtime& runtime, double tolerance) {
  const std::vector<Index> set = working_set();
  const auto count = static_cast<Index>(set.size());
  const Index padded = round_up(count, simd::kWorkingPadding);
  if (count == 0) return false;
  if (gram_.size() < padded * count) gram_ = Matrix<float>(padded, padded);
  const View<float> gram{gram_.data, padded, count, padded};
  set_all(gram.row_block({count, padded - count}), 0);
  columns_.among(runtime, set, gram.row_block({0, count}));
  std::vector<double> changes(count);
  for (Index k = 0; k < count; ++k) changes[k] = rows_[set[k]].coef;
  // Far from the solution, the working set is not yet worth solving closely.
  const double wanted = std::min(tolerance, violation_ * tolerance / gap_) / 2;
  optimise(runtime.instructions, set, gram,
           std::max(violation_ * (violation_ > 0.3 ? 0.1 : 0.01), wanted));
  std::vector<Index> changed;
  for (Index k = 0; k < count; ++k) {
    const double change = rows_[set[k]].coef - changes[k];
    if (change == 0) continue;
    changes[changed.size()] = change;
    changed.push_back(set[k]);
  }
  columns_.subtract(runtime, changed, changes.data(), residuals_.data());
  measure();
  return !changed.empty();
}

}  // namespace kernfit
