#include "smooth/gradient.h"

#include "spatial/lanes.h"

namespace kernfit {
namespace {

constexpr Index kLeaf = BoxTree::kLeafSize;
constexpr Index kBlock = 64;
// A search needs only a few digits of a gradient, and these targets have well-filled windows.
constexpr double kLogFaintest = -25;

// One block of targets against the leaves that it reaches.
class BlockGradient {
 public:
  BlockGradient(InstructionSet instructions, const Smoother& smoother, const BoxTree& tree,
                View<const double> adjoints, Index parameters)
      : instructions_(instructions),
        smoother_(smoother),
        tree_(tree),
        adjoints_(adjoints),
        values_(kLeaf, 2, 0),
        differences_(kLeaf, static_cast<Index>(smoother.axes.size()), 0),
        terms_(kLeaf, smoother.basis.count()),
        weights_(kLeaf, kBlock),
        by_row_(kLeaf, parameters, 0) {}

  struct Target {
    Index point;
    Index omission;
  };

  void visit(Index node, const std::vector<Target>& candidates) {
    std::vector<Target> near;
    for (const Target target : candidates) {
      if (tree_.gap(node, Rows::all(smoother_.points), target.point).log_kernel > kLogFaintest)
        near.push_back(target);
    }
    if (near.empty()) return;
    if (tree_.is_leaf(node)) return add_leaf(tree_.range(node), near);
    visit(2 * node + 1, near);
    visit(2 * node + 2, near);
  }

  void add_to(double* gradient) const { add_column_sums(by_row_, gradient); }

 private:
  void add_leaf(Range leaf, const std::vector<Target>& near) {
    const auto count = static_cast<Index>(near.size());
    const Rows sources{smoother_.points, leaf};
    copy_into(smoother_.totals.row_block(leaf), values_.row_block({0, leaf.count}));
    const Index axes = terms_.cols > 1 ? differences_.cols : 0;
    const View<double> terms = terms_.row_block({0, round_up(leaf.count, simd::kMomentPadding)});
    Index points[kBlock];
    for (Index i = 0; i < count; ++i) {
      points[i] = near[i].point;
      for (Index j = 0; j < axes; ++j) {
        const Axis& axis = smoother_.axes[j];
        axis.differences(instructions_, sources, smoother_.points(points[i], axis.column),
                         differences_.column(j));
      }
      simd::table(instructions_)
          .moments.adjoints(smoother_.basis.factors(), adjoints_.column(near[i].omission), values_,
                            differences_, terms, weights_.column(i));
    }
    smoother_.kernel.kernel->differentiate(
        {instructions_, sources, Rows::listed(smoother_.points, points, count)},
        weights_.block({0, leaf.count}, {0, count}), {{}, by_row_.row_block({0, leaf.count})});
  }

  InstructionSet instructions_;
  const Smoother& smoother_;
  const BoxTree& tree_;
  View<const double> adjoints_;
  Matrix<double> values_;
  Matrix<double> differences_;
  Matrix<double> terms_;
  Matrix<double> weights_;
  Matrix<double> by_row_;
};

// The same for a Gaussian kernel and a constant or a plane.
template <typename T>
void add_by_lanes(InstructionSet instructions, const Smoother& smoother, const BoxTree& tree,
                  View<const double> adjoints, const std::vector<BlockGradient::Target>& targets,
                  double* gradient) {
  constexpr Index kTargets = LaneBlock<T>::kTargets;
  LaneBlock<T> lanes(instructions, *smoother.kernel.shape, smoother.axes, smoother.points,
                     smoother.totals, 1);
  const Monomials& basis = smoother.basis;
  const Index size = 1 + static_cast<Index>(smoother.axes.size());
  const Matrix<T> spread(kTargets, 2 * size + 4);
  const Matrix<T> sums(kTargets, static_cast<Index>(lanes.columns().size()));
  const Rows points = Rows::all(smoother.points);
  const Blocks blocks{static_cast<Index>(targets.size()), kTargets};
  for (Index block = 0; block < blocks.count(); ++block) {
    const Index count = blocks[block].count;
    Index listed[kTargets];
    set_all<T>(spread, 0);
    set_all<T>(sums, 0);
    for (Index i = 0; i < count; ++i) {
      const auto [point, omission] = targets[blocks[block].first + i];
      listed[i] = point;
      const double* adjoint = adjoints.column(omission);
      for (Index term = 0; term < basis.count(); ++term) {
        const Index place = term == 0 ? 0 : 1 + basis.factors()[term].column;
        spread(i, place) = static_cast<T>(adjoint[term]);
        spread(i, size + place) = static_cast<T>(adjoint[basis.count() + term]);
      }
      for (Index k = 0; k < 4; ++k)
        spread(i, 2 * size + k) = static_cast<T>(adjoint[2 * basis.count() + k]);
    }
    lanes.place(points, listed, count);
    Index near = 0;
    const auto skips = [&](Index node) {
      for (Index tried = 0; tried < count; ++tried, near = (near + 1) % count) {
        if (tree.gap(node, points, listed[near]).log_kernel > kLogFaintest) return false;
      }
      return true;
    };
    lanes.walk(tree, 0, skips, [&](const simd::LanePairs<T>& pairs) {
      simd::ops<T>(instructions).lane_gradients(pairs, spread.data, sums.data);
    });
    for (Index j = 0; j < sums.cols; ++j) {
      for (Index i = 0; i < count; ++i)
        gradient[lanes.columns()[j].bandwidth_position] -= 2 * lanes.rate(j) * sums(i, j);
    }
  }
}

}  // namespace

void Adjoints::add_gradients(const Runtime& runtime, const Smoother& smoother,
                             const Omissions& omissions, const std::vector<Index>& listed,
                             View<double> gradients) const {
  const BoxTree tree(runtime.part(0, 0), smoother.points, smoother.kernel.shape);
  const Index work = smoother.points.rows * (size_ + 20);
  const bool by_lanes = suits_lanes(smoother.kernel, smoother.axes) && smoother.basis.degree() < 2;
  const Index size = by_lanes ? simd::kLaneTargets * std::clamp<Index>(1000000 / work, 1, 64)
                              : std::clamp<Index>(1000000000 / work, 1, kBlock);
  const Blocks blocks{static_cast<Index>(listed.size()), size};
  parallel_for(runtime, blocks.count(), [&](Index block) {
    std::vector<BlockGradient::Target> targets;
    for (Index i = blocks[block].first; i < blocks[block].end(); ++i)
      targets.push_back({omissions.point(listed[i]), listed[i]});
    double* gradient = gradients.column(targets[0].omission);
    if (by_lanes) {
      const auto add =
          smoother.tolerance >= kSingleTolerance ? add_by_lanes<float> : add_by_lanes<double>;
      return add(runtime.instructions, smoother, tree, columns_, targets, gradient);
    }
    BlockGradient sums(runtime.instructions, smoother, tree, columns_, gradients.rows);
    sums.visit(0, targets);
    sums.add_to(gradient);
  });
}

}  // namespace kernfit
