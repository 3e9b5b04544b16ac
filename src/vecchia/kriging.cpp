#include "vecchia/kriging.h"

#include <optional>

#include "linalg/cholesky.h"
#include "runtime/errors.h"

namespace kernfit {
namespace {

struct Share {
  Index row;
  double share;
};

// Finds one target's neighbours after another, in the order of their shares.
class ShareFinder {
 public:
  ShareFinder(const Levels& levels, const KrigingTargets& targets, NeighborCounts counts)
      : levels_(levels), targets_(targets), counts_(counts) {}

  const std::vector<Share>& operator()(Index target, const double* point) {
    const auto admits = [&](Index row) {
      return targets_.groups == nullptr || targets_.row_groups[row] != targets_.groups[target];
    };
    shares_.clear();
    const auto find = [&](Index level, double count) {
      const auto needed = static_cast<Index>(std::ceil(count)) + 1;
      levels_.nearest(level, point, needed, admits, candidates_, found_);
    };
    const auto near = static_cast<double>(counts_.near);
    const auto far = static_cast<double>(counts_.far);
    find(0, near);
    const double count = count_for_gap(near);
    if (count > near) find(0, count);
    bool all = add_found(count);
    double reach = far;
    for (Index level = 1; level < levels_.count() && !all; ++level) {
      // A level that reaches no further than the nearest rows would add nothing.
      reach *= Levels::kThinning;
      if (reach <= near) continue;
      find(level, far);
      all = add_found(far);
    }
    std::sort(shares_.begin(), shares_.end(), [](const Share& a, const Share& b) {
      return a.row != b.row ? a.row < b.row : a.share > b.share;
    });
    const auto same_row = [](const Share& a, const Share& b) { return a.row == b.row; };
    shares_.erase(std::unique(shares_.begin(), shares_.end(), same_row), shares_.end());
    std::sort(shares_.begin(), shares_.end(), [](const Share& a, const Share& b) {
      return a.share != b.share ? a.share > b.share : a.row < b.row;
    });
    return shares_;
  }

 private:
  // Deep in a gap, the nearest rows are all about equally far and lie on one side, so more are
  // needed to line its edge. Among evenly spread rows, `depth` is about 1 / sqrt(near).
  double count_for_gap(double near) const {
    if (static_cast<double>(found_.size()) <= near || found_[0].distance == 0) return near;
    const auto dimension = static_cast<double>(levels_.coordinates().size());
    const double depth = std::pow(found_[0].distance / found_.back().distance, dimension / 2);
    const double more = std::min(5 * near, 320.0) * std::max(depth - 0.25, 0.0);
    return std::max(near, std::min(near + more, static_cast<double>(levels_[0].count() - 1)));
  }

  // The distance to the row at this place among those found, which need not be whole.
  double distance_at(double place) const {
    const double below = found_[static_cast<std::size_t>(place)].distance;
    const double above = found_[static_cast<std::size_t>(std::ceil(place))].distance;
    return below + (place - std::floor(place)) * (above - below);
  }

  // The nearer half have whole shares. True where the level has no further rows.
  bool add_found(double count) {
    const bool all = static_cast<double>(found_.size()) <= std::ceil(count);
    const double inner = all ? kInfinity : distance_at((count - 1) / 2);
    const double edge = all ? kInfinity : distance_at(count);
    if (!all) found_.pop_back();
    for (const auto& [distance, row] : found_) {
      const double u = distance <= inner ? 1 : (edge - distance) / (edge - inner);
      if (u > 0) shares_.push_back({row, u * u * (3 - 2 * u)});
    }
    return all;
  }

  const Levels& levels_;
  const KrigingTargets& targets_;
  NeighborCounts counts_;
  Candidates candidates_;
  Neighbors found_;
  std::vector<Share> shares_;
};

// A smooth kernel with no noise needs a little to be factorised.
void factorise_somehow(LocalSystem& system) {
  for (const double jitter : {0.0, 1e-12, 1e-9}) {
    if (system.factorise(jitter)) return;
  }
  throw NumericalFailure(
      "The kernel matrix of some neighbors is singular. Use a larger `lambda`; or `kernel` may "
      "not be positive definite.");
}

void add_weighted(View<const double> all, Index row, double weight, View<double> out,
                  Index target) {
  for (Index j = 0; j < out.cols; ++j) out(target, j) += weight * all(row, j);
}

}  // namespace

void krige(const Runtime& runtime, const NoisyKernel& matrix, const Levels& levels,
           const KrigingTargets& targets, NeighborCounts counts, View<const double> columns,
           View<const double> squared_columns, const Kriged& out) {
  const InstructionSet instructions = runtime.instructions;
  const Rows x = Rows::all(targets.x);
  matrix.kernel.among(x).diagonal(runtime.part(0, 0), out.variances);
  set_all(out.values, 0);
  set_all(out.squares, 0);
  // With every row for a neighbour, a task's targets share one factor.
  const bool shared = counts.near >= levels[0].count() && targets.groups == nullptr;
  const Blocks tasks{x.count(), shared ? 64 : systems_per_task(counts.near + 32)};
  parallel_for(matrix.kernel.schedule(runtime), tasks.count(), [&](Index task) {
    const Matrix<double> points =
        read_points(Rows::all(targets.points).slice(tasks[task]), levels.coordinates());
    ShareFinder find(levels, targets, counts);
    std::vector<Index> rows;
    std::optional<LocalSystem> system;
    for (Index target = tasks[task].first; target < tasks[task].end(); ++target) {
      const std::vector<Share>& shares = find(target, points.column(target - tasks[task].first));
      const auto count = static_cast<Index>(shares.size());
      if (count == 0) continue;
      if (!system || !shared) {
        rows.resize(count);
        for (Index i = 0; i < count; ++i) rows[i] = shares[i].row;
        factorise_somehow(system.emplace(instructions, matrix, rows.data(), count));
      }
      const Matrix<double> w(count, 1);
      matrix.kernel.between(Rows::all(system->x()), x)
          .fill<double>(instructions, {0, count}, {target, 1}, w);
      solve_lower_block<double>(instructions, system->lower(), w);
      for (Index i = 0; i < count; ++i) {
        const double share = shares[i].share;
        out.variances[target] -= share * (2 - share) * w.data[i] * w.data[i];
        w.data[i] *= share;
      }
      solve_upper_block<double>(instructions, system->lower(), w);
      for (Index i = 0; i < count; ++i) {
        add_weighted(columns, rows[i], w.data[i], out.values, target);
        add_weighted(squared_columns, rows[i], w.data[i] * w.data[i], out.squares, target);
        if (out.weights.cols > 0) out.weights(target, rows[i]) = w.data[i];
      }
    }
  });
}

}  // namespace kernfit
