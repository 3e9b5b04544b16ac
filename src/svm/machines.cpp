// Threads take whole machines, and pause between rounds so that interrupts are seen. A machine's
// result does not depend on which thread took it, or when it paused.

#include "svm/machines.h"

#include <atomic>
#include <chrono>
#include <memory>
#include <numeric>

#include "svm/dual.h"

namespace kernfit {
namespace {

// One round of a larger machine is worth sharing among threads.
constexpr Index kMostUnsharedRows = 20000;
// More columns than these bytes hold are seldom wanted again.
constexpr double kMostKeptBytes = 2e9;

class MachineFitter {
 public:
  MachineFitter(const KernelOperator& matrix, View<const float> whole, Index room,
                const Machines& machines, const MachineFits& out)
      : machines_(machines), out_(out), columns_(matrix, whole, room), solver_(columns_) {}

  bool is_idle() const { return task_ < 0; }

  void begin(const Runtime& runtime, Index task) {
    const Index folds = std::max<Index>(machines_.fold_count, 1);
    task_ = task;
    fold_ = static_cast<int>(task % folds) + 1;
    cost_ = 0;
    const auto [later, earlier] = triangle_position(task / folds);
    rivals_ = {later, earlier};
    const std::vector<Range>& groups = machines_.groups;
    columns_.choose({groups[earlier], groups.size() > 1 ? groups[later + 1] : Range{}});
    first_size_ = groups[earlier].count;
    solver_.start(runtime, dual_rows(), machines_.epsilon);
  }

  void advance(const Runtime& runtime) {
    const bool stops = solver_.is_solved(machines_.tolerance) ||
                       static_cast<double>(solver_.steps()) > machines_.most_steps;
    if (!stops && solver_.run_round(runtime, machines_.tolerance)) return;
    write();
    const std::vector<double>& costs = machines_.costs;
    if (++cost_ < static_cast<Index>(costs.size()) && solver_.gap() <= machines_.tolerance) {
      solver_.widen(costs[cost_] / costs[cost_ - 1]);
    } else {
      task_ = -1;
    }
  }

 private:
  bool is_held(Index source) const {
    return machines_.fold_count > 0 && machines_.folds[source] == fold_;
  }

  std::vector<DualRow> dual_rows() const {
    std::vector<DualRow> rows(columns_.size());
    double total = 0;
    for (Index i = 0; i < columns_.size(); ++i) {
      const Index source = columns_.source(i);
      const double bound = is_held(source) ? 0 : machines_.costs[0] * machines_.weights[source];
      total += bound;
      if (machines_.targets != nullptr) {
        rows[i] = {machines_.targets[source], -bound, bound, 0};
      } else if (machines_.nu > 0) {
        rows[i] = {0, 0, bound, 0};
      } else {
        rows[i] = i < first_size_ ? DualRow{-1, -bound, 0, 0} : DualRow{1, 0, bound, 0};
      }
    }
    total *= machines_.nu;
    for (auto row = rows.begin(); row != rows.end() && total > 0; total -= row++->coef)
      row->coef = std::min(row->upper, total);
    return rows;
  }

  void write() const {
    out_.intercepts(task_, cost_) = solver_.intercept();
    out_.gaps(task_, cost_) = solver_.gap();
    for (Index i = 0; i < columns_.size(); ++i) {
      const Index source = columns_.source(i);
      double& value =
          out_.values(source, cost_ * machines_.rivals() + rivals_[i < first_size_ ? 0 : 1]);
      if (machines_.fold_count == 0) value = solver_.coef(i);
      if (is_held(source)) value = solver_.value(i);
    }
  }

  const Machines& machines_;
  const MachineFits& out_;
  KernelColumns columns_;
  DualSolver solver_;
  Index task_ = -1;
  int fold_ = 0;
  Index cost_ = 0;
  // For each of the two classes, the other's place among its rivals.
  std::array<Index, 2> rivals_{};
  Index first_size_ = 0;
};

Index largest_pair(std::vector<Range> groups) {
  groups.push_back({});
  std::partial_sort(groups.begin(), groups.begin() + 2, groups.end(),
                    [](Range a, Range b) { return a.count > b.count; });
  return groups[0].count + groups[1].count;
}

}  // namespace

void fit_machines(const Runtime& given, const KernelOperator& matrix, const Machines& machines,
                  const MachineFits& out) {
  const Runtime runtime = matrix.schedule(given);
  set_all(out.values, 0);
  set_all(out.intercepts, 0);
  set_all(out.gaps, 1);
  const Index tasks = out.gaps.rows;
  const Index rows = largest_pair(machines.groups);
  const auto square = [](Index side) { return 4 * static_cast<double>(side * side); };
  // A working set's matrix, and the fewest columns.
  const double working = square(std::min(rows + 16, DualSolver::kMostWorking));
  const auto least = static_cast<double>(4 * KernelColumns::kBatch * rows);
  const bool stores = machines.stores && square(matrix.rows()) + working <= runtime.memory;
  const double spare = runtime.memory - (stores ? square(matrix.rows()) : 0);
  const double affordable = std::clamp(spare / (working + least), 1.0, 1.0 * runtime.threads);
  const Index count =
      rows > kMostUnsharedRows ? 1 : std::min(tasks, static_cast<Index>(affordable));
  const double bytes = std::min(spare, kMostKeptBytes) / static_cast<double>(count) - working;
  const auto room = static_cast<Index>(std::max(std::min(bytes, square(rows)), least) / 4);

  const Matrix<float> whole = stores ? whole_matrix(runtime.part(0, 0.5), matrix) : Matrix<float>();
  std::vector<std::unique_ptr<MachineFitter>> fitters(count);
  for (auto& fitter : fitters)
    fitter = std::make_unique<MachineFitter>(matrix, whole, stores ? 1 : room, machines, out);
  std::atomic<Index> next{0};
  const auto is_idle = [](const auto& fitter) { return fitter->is_idle(); };
  while (next < tasks || !std::all_of(fitters.begin(), fitters.end(), is_idle)) {
    const double done = static_cast<double>(std::min<Index>(next, tasks) - count) / double(tasks);
    const Runtime slice =
        runtime.part(stores ? 0.5 : 0, 1).part(std::max(done, 0.0), std::max(done, 0.0));
    const Runtime inner = count == 1 ? slice : runtime.in_task();
    const auto pause = std::chrono::steady_clock::now() + std::chrono::milliseconds(100);
    parallel_for(slice, count, [&](Index slot) {
      MachineFitter& fitter = *fitters[slot];
      do {
        if (!fitter.is_idle()) {
          fitter.advance(inner);
        } else if (const Index task = next++; task < tasks) {
          fitter.begin(inner, task);
        } else {
          return;
        }
      } while (std::chrono::steady_clock::now() < pause);
    });
  }
}

}  // namespace kernfit
