// Local moments from the kernel's own values, one leaf of sources at a time.

#include <numeric>

#include "spatial/moments.h"
#include "spatial/pruning.h"

namespace kernfit {
namespace {

constexpr Index kLeaf = BoxTree::kLeafSize;
constexpr Index kMostTargets = 64;

// The moments of one block of targets.
class TileSums {
 public:
  TileSums(InstructionSet instructions, const MomentProblem& problem, const BoxTree& tree,
           const Pruning& pruning, const Index* targets, Index count)
      : instructions_(instructions),
        problem_(problem),
        tree_(tree),
        pruning_(pruning),
        targets_(targets),
        count_(count),
        sums_(problem.monomials.count(), round_up(count, simd::kMomentPadding), 0),
        errors_(sums_.cols, 0),
        kernel_(kLeaf, count),
        values_(kLeaf, problem.values.cols),
        differences_(kLeaf, static_cast<Index>(problem.axes.size())),
        products_(kLeaf, sums_.rows) {}

  void offer(const MomentReader& read, char* settled) {
    std::vector<Index> all(count_);
    std::iota(all.begin(), all.end(), Index{0});
    visit(0, all);
    read({targets_, count_, Matrix<double>::copy_of(sums_.transposed()), errors_.data()}, settled);
  }

 private:
  void visit(Index node, const std::vector<Index>& candidates) {
    std::vector<Index> near;
    near.reserve(candidates.size());
    for (const Index i : candidates) {
      const BoxTree::Gap gap = tree_.gap(node, problem_.targets, targets_[i]);
      if (!pruning_.skips(node, gap, errors_[i])) near.push_back(i);
    }
    if (near.empty()) return;
    if (tree_.is_leaf(node)) return add_leaf(tree_.range(node), near);
    visit(2 * node + 1, near);
    visit(2 * node + 2, near);
  }

  void add_leaf(Range leaf, const std::vector<Index>& near) {
    const auto count = static_cast<Index>(near.size());
    Index rows[kMostTargets];
    for (Index i = 0; i < count; ++i) rows[i] = problem_.targets.source_row(targets_[near[i]]);
    const Rows sources{problem_.sources, leaf};
    const Rows targets = Rows::listed(problem_.targets.data, rows, count);
    const Range padded{0, round_up(leaf.count, simd::kMomentPadding)};
    const Range padding{leaf.count, padded.count - leaf.count};
    problem_.kernel.kernel->fill({instructions_, sources, targets},
                                 kernel_.block({0, leaf.count}, {0, count}));
    copy_into(problem_.values.row_block(leaf), values_.row_block({0, leaf.count}));
    set_all(kernel_.block(padding, {0, count}), 0);
    set_all(values_.row_block(padding), 0);
    set_all(differences_.row_block(padding), 0);

    const simd::Table& ops = simd::table(instructions_);
    const Index axes = problem_.monomials.degree() > 0 ? differences_.cols : 0;
    for (Index i = 0; i < count; ++i) {
      double* kernel = kernel_.column(i);
      if (problem_.squared) ops.full.multiply_each(1, kernel, kernel, leaf.count);
      for (Index j = 0; j < axes; ++j) {
        const Axis& axis = problem_.axes[j];
        axis.differences(instructions_, sources, targets(i, axis.column), differences_.column(j));
      }
      ops.moments.add_moments(problem_.monomials.factors(), kernel, values_, differences_,
                              products_.row_block(padded), sums_.column(near[i]));
    }
  }

  InstructionSet instructions_;
  const MomentProblem& problem_;
  const BoxTree& tree_;
  const Pruning& pruning_;
  const Index* targets_;
  Index count_;
  Matrix<double> sums_;
  std::vector<double> errors_;
  Matrix<double> kernel_;
  Matrix<double> values_;
  Matrix<double> differences_;
  Matrix<double> products_;
};

}  // namespace

void moments_by_tiles(const Runtime& runtime, const MomentPass& pass) {
  const MomentProblem& problem = pass.problem;
  const BoxTree tree(runtime.part(0, 0), problem.sources, problem.kernel.shape);
  const Pruning pruning(runtime.instructions, problem, tree);
  // A task is long enough to be worth a thread, and short enough to interrupt.
  const Index work = std::max<Index>(1, problem.sources.rows * (problem.monomials.count() + 10));
  const Index size =
      work < 10000 ? 4 * kMostTargets : std::clamp<Index>(1000000000 / work, 1, kMostTargets);
  const Blocks tasks{static_cast<Index>(pass.pending.size()), size};
  const bool on_main = problem.kernel.kernel->needs_main_thread();
  parallel_for(on_main ? runtime.on_main_thread() : runtime, tasks.count(), [&](Index task) {
    const MomentReader read = pass.readers();
    const Blocks blocks{tasks[task].count, kMostTargets};
    for (Index block = 0; block < blocks.count(); ++block) {
      const Index* targets = pass.pending.data() + tasks[task].first + blocks[block].first;
      TileSums(runtime.instructions, problem, tree, pruning, targets, blocks[block].count)
          .offer(read, pass.settled);
    }
  });
}

}  // namespace kernfit
