// The steps are those of the row-by-row method, but the kernel is computed in tiles. Each block of
// rows keeps its scores, and on its next visit adds only the changes made since. So an epoch costs
// the number of rows times the number of changes, and late epochs of the perceptron are cheap.

#include "perceptron/descent.h"

#include <deque>

#include "linalg/multiply.h"

namespace kernfit {
namespace {

constexpr Index kBlockRows = 256;
constexpr Index kPageRows = 128;
constexpr Index kFewChanges = 6;

// Changes to the coefficients, in order. Their rows are copied, because gathering scattered rows
// of a wide matrix for every tile would cost more than the tile.
class ChangeLog {
 public:
  struct Page {
    Matrix<double> rows;
    Matrix<double> changes;
  };

  ChangeLog(Index columns, Index outputs) : columns_(columns), outputs_(outputs) {}

  Index end() const { return end_; }
  const Page& page(Index number) const { return pages_[number - first_page_]; }

  void add(const Rows& rows, Index row, const double* change) {
    const Index slot = end_++ % kPageRows;
    if (slot == 0) pages_.push_back({{kPageRows, columns_}, {outputs_, kPageRows}});
    for (Index j = 0; j < columns_; ++j) pages_.back().rows(slot, j) = rows(row, j);
    std::copy_n(change, outputs_, pages_.back().changes.column(slot));
  }

  void forget_before(Index position) {
    for (; first_page_ < position / kPageRows; ++first_page_) pages_.pop_front();
  }

 private:
  Index columns_;
  Index outputs_;
  std::deque<Page> pages_;
  Index first_page_ = 0;
  Index end_ = 0;
};

bool all_zero(const double* values, Index count) {
  return std::all_of(values, values + count, [](double value) { return value == 0; });
}

class Learner {
 public:
  Learner(const KernelOperator& matrix, const Descent& descent, View<const double> start)
      : matrix_(matrix),
        descent_(descent),
        outputs_(start.rows),
        blocks_{matrix.rows(), kBlockRows},
        log_(matrix.x().data.cols, outputs_),
        seen_(blocks_.count(), 0),
        changes_(blocks_.count(), kBlockRows),
        scores_(outputs_, matrix.rows(), 0),
        path_{Matrix<double>::copy_of(start), {outputs_, matrix.rows(), 0}, {}, {}} {
    for (Index row = 0; row < matrix.rows(); ++row) {
      if (!all_zero(start.column(row), outputs_)) log_.add(matrix.x(), row, start.column(row));
    }
  }

  // False when nothing changed.
  bool run_epoch(const Runtime& runtime) {
    if (descent_.loss != Loss::kPerceptron) {
      set_all(path_.averaged, 0);
      steps_taken_ = 0;
    }
    path_.mistakes.push_back(0);
    path_.mean_loss.push_back(0);
    const Index before = log_.end();
    const auto share = 1 / static_cast<double>(blocks_.count());
    for (Index block = 0; block < blocks_.count(); ++block) {
      const double done = share * static_cast<double>(block);
      visit(runtime.part(done, done + share), block);
    }
    return log_.end() > before;
  }

  double last_mistakes() const { return path_.mistakes.back(); }

  // Until here `averaged` has held each change times the number of steps before it.
  Path finish() {
    for (Index i = 0; i < path_.last.size(); ++i) {
      path_.averaged.data[i] = path_.last.data[i] - path_.averaged.data[i] / steps_taken_;
    }
    require_finite(path_.averaged);
    return std::move(path_);
  }

 private:
  void visit(const Runtime& runtime, Index block) {
    const Range range = blocks_[block];
    const Rows source = Rows::listed(matrix_.x().data, &descent_.order[range.first], range.count);
    const Matrix<double> copy = source.copy();
    const Rows rows = Rows::all(copy);
    // Where few rows change, only their columns of the block's own matrix are computed.
    const Matrix<double> own(range.count, changes_[block] > kFewChanges ? range.count : 0);
    catch_up(runtime, rows, seen_[block], scores_.col_block(range), own);
    const Index before = log_.end();
    take_steps(runtime.instructions, rows, range, own);
    changes_[block] = log_.end() - before;
    seen_[block] = log_.end();
    log_.forget_before(seen_[(block + 1) % blocks_.count()]);
  }

  // Adds the changes from `position` on to the scores, and fills the block's `own` kernel matrix.
  void catch_up(const Runtime& runtime, const Rows& rows, Index position, View<double> scores,
                View<double> own) const {
    const Index first = position / kPageRows;
    const Index pages = position == log_.end() ? 0 : ceil_div(log_.end(), kPageRows) - first;
    const Range all{0, rows.count()};
    const Matrix<double> sums(rows.count(), pages * outputs_);
    parallel_for(matrix_.schedule(runtime), pages + 1, [&](Index task) {
      if (task == 0) return matrix_.among(rows).fill(runtime.instructions, all, {0, own.cols}, own);
      const Index number = first + task - 1;
      const Index from = std::max<Index>(position - number * kPageRows, 0);
      const Range slots{from, std::min(log_.end() - number * kPageRows, kPageRows) - from};
      const ChangeLog::Page& page = log_.page(number);
      const Matrix<double> values(rows.count(), slots.count);
      matrix_.between(rows, Rows::all(page.rows))
          .fill<double>(runtime.instructions, all, slots, values);
      multiply<double>(runtime.instructions, values, page.changes.col_block(slots).transposed(),
                       sums.col_block({(task - 1) * outputs_, outputs_}));
    });
    for (Index col = 0; col < sums.cols; ++col) {
      for (Index i = 0; i < rows.count(); ++i) scores(col % outputs_, i) += sums(i, col);
    }
    require_finite(scores);
  }

  void take_steps(InstructionSet instructions, const Rows& rows, Range range,
                  View<const double> own) {
    const View<double> scores = scores_.col_block(range);
    std::vector<double> change(outputs_);
    const Matrix<double> single(range.count, 1);
    for (Index i = 0; i < range.count; ++i, ++steps_taken_) {
      const Index row = descent_.order[range.first + i];
      const Verdict verdict = judge(descent_.loss, scores.column(i), descent_.targets.column(row),
                                    outputs_, change.data());
      path_.mistakes.back() += verdict.mistake ? 1 : 0;
      path_.mean_loss.back() +=
          descent_.weights[row] * verdict.loss / static_cast<double>(blocks_.total);
      for (double& value : change) value *= descent_.steps[row];
      if (all_zero(change.data(), outputs_)) continue;
      log_.add(rows, i, change.data());
      if (own.cols == 0)
        matrix_.among(rows).fill<double>(instructions, {0, range.count}, {i, 1}, single);
      const double* similarities = own.cols == 0 ? single.data : own.column(i);
      for (Index j = 0; j < outputs_; ++j) {
        if (change[j] == 0) continue;
        path_.last(j, row) += change[j];
        path_.averaged(j, row) += steps_taken_ * change[j];
        for (Index other = 0; other < range.count; ++other)
          scores(j, other) += similarities[other] * change[j];
      }
    }
  }

  const KernelOperator& matrix_;
  const Descent& descent_;
  Index outputs_;
  Blocks blocks_;
  ChangeLog log_;
  // How much of the log each block's scores include.
  std::vector<Index> seen_;
  // How many of its rows changed on its last visit.
  std::vector<Index> changes_;
  // In the order of the visits.
  Matrix<double> scores_;
  Path path_;
  double steps_taken_ = 0;
};

}  // namespace

Path descend(const Runtime& runtime, const KernelOperator& matrix, const Descent& descent,
             View<const double> start) {
  Learner learner(matrix, descent, start);
  const auto share = 1 / static_cast<double>(descent.epochs);
  double mistakes = 0;
  for (Index epoch = 0; epoch < descent.epochs && mistakes <= descent.most_mistakes; ++epoch) {
    const double done = share * static_cast<double>(epoch);
    if (!learner.run_epoch(runtime.part(done, done + share))) break;
    mistakes += learner.last_mistakes();
  }
  return learner.finish();
}

}  // namespace kernfit
