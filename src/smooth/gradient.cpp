#include "smooth/gradient.h"

#include "spatial/box_tree.h"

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

}  // namespace

void Adjoints::add_gradients(const Runtime& runtime, const Smoother& smoother,
                             const Omissions& omissions, const std::vector<Index>& listed,
                             View<double> gradients) const {
  const BoxTree tree(runtime.part(0, 0), smoother.points, smoother.kernel.shape);
  const Index work = smoother.points.rows * (size_ + 20);
  const Blocks blocks{static_cast<Index>(listed.size()),
                      std::clamp<Index>(1000000000 / work, 1, kBlock)};
  parallel_for(runtime, blocks.count(), [&](Index block) {
    std::vector<BlockGradient::Target> targets;
    for (Index i = blocks[block].first; i < blocks[block].end(); ++i)
      targets.push_back({omissions.point(listed[i]), listed[i]});
    BlockGradient sums(runtime.instructions, smoother, tree, columns_, gradients.rows);
    sums.visit(0, targets);
    sums.add_to(gradients.column(targets[0].omission));
  });
}

}  // namespace kernfit
