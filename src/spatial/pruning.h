#pragma once

#include <cmath>

#include "runtime/constants.h"
#include "spatial/box_tree.h"
#include "spatial/moments.h"

namespace kernfit {

// Decides which nodes are too light and too far from a target to matter.
class Pruning {
 public:
  Pruning(InstructionSet instructions, const MomentProblem& problem, const BoxTree& tree)
      : power_(problem.squared ? 2 : 1),
        degree_(problem.monomials.degree()),
        log_masses_(tree.node_count()) {
    for (Index node = tree.node_count() - 1; node >= 0; --node) {
      log_masses_[node] = tree.is_leaf(node)
                              ? mass_of(instructions, problem.values.row_block(tree.range(node)))
                              : log_masses_[2 * node + 1] + log_masses_[2 * node + 2];
    }
    mass_ = log_masses_[0];
    const double typical = mass_ / static_cast<double>(problem.sources.rows);
    log_negligible_ = std::log(1e-3 * problem.tolerance * typical);
    for (double& mass : log_masses_) mass = std::log(mass);
    if (!problem.kernel.shape) return;
    const Shape& shape = *problem.kernel.shape;
    for (std::size_t j = 0; j < problem.axes.size(); ++j) {
      stretch_ = std::max(stretch_, 1 / (shape.numeric[j].scale * problem.axes[j].unit));
    }
    compact_ = shape.is_compact();
    // Under Cauchy tails, higher moments do not fall with distance.
    if (!compact_ && std::get<Radial>(shape.profile) == Radial::kCauchy) {
      log_negligible_ = -kInfinity;
    }
  }

  // Whether to leave the node out, in which case `error` takes up what it could have added.
  bool skips(Index node, BoxTree::Gap gap, double& error) const {
    double log_bound = power_ * gap.log_kernel + log_masses_[node];
    if (std::isinf(log_bound)) return true;
    if (log_bound > log_negligible_) return false;
    // The kernel times a power of the distance falls from here on.
    const double length = compact_ ? 1 : std::max<double>(gap.length, degree_);
    log_bound += degree_ * std::log(std::max(1.0, length * stretch_ / kErrorGrowth));
    if (log_bound > log_negligible_) return false;
    error += std::exp(log_bound);
    return true;
  }

  double mass() const { return mass_; }

 private:
  double mass_ = 0;
  double power_;
  int degree_;
  std::vector<double> log_masses_;
  double log_negligible_;
  double stretch_ = 1;
  bool compact_ = false;
};

}  // namespace kernfit
