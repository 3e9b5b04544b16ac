#include "density/adaptive.h"

#include <cmath>

#include "runtime/constants.h"
#include "simd/ops.h"
#include "spatial/box_tree.h"

namespace kernfit {
namespace {

constexpr double kNothing = -kInfinity;

// The widest and the tallest source under each node of a tree.
struct Extremes {
  Extremes(const BoxTree& tree, const AdaptiveSources& sources)
      : multiple(tree.node_count()), log_height(tree.node_count()) {
    for (Index node = 0; node < tree.node_count(); ++node) {
      const Range own = tree.range(node);
      const auto most = [&](const double* x) {
        return *std::max_element(x + own.first, x + own.end());
      };
      multiple[node] = most(sources.multiples);
      log_height[node] = most(sources.log_heights);
    }
  }

  std::vector<double> multiple;
  std::vector<double> log_height;
};

// Sums one target at a time, from the tallest terms down, and skips the nodes that cannot matter.
class Descent {
 public:
  Descent(InstructionSet instructions, const AdaptiveSources& sources, const BoxTree& tree,
          const Extremes& extremes, double tolerance)
      : instructions_(instructions),
        sources_(sources),
        tree_(tree),
        extremes_(extremes),
        kernel_(sources.shape.kernel()),
        log_allowance_(std::log(tolerance / static_cast<double>(sources.points.rows))) {}

  double log_sum(const Rows& target, Index without) {
    target_ = target;
    without_ = without;
    log_total_ = kNothing;
    visit(0);
    return log_total_;
  }

 private:
  double largest_term(Index node) const {
    return extremes_.log_height[node] +
           tree_.gap(node, target_, 0, extremes_.multiple[node]).log_kernel;
  }

  void visit(Index node) {  // NOLINT(misc-no-recursion)
    if (tree_.is_leaf(node)) return add(tree_.range(node));
    std::pair<double, Index> near{largest_term(2 * node + 1), 2 * node + 1};
    std::pair<double, Index> far{largest_term(2 * node + 2), 2 * node + 2};
    if (far.first > near.first) std::swap(near, far);
    if (near.first > log_total_ + log_allowance_) visit(near.second);
    if (far.first > log_total_ + log_allowance_) visit(far.second);
  }

  void add(Range leaf) {
    for (const Column& column : sources_.shape.numeric) {
      const double own = target_(0, column.index);
      for (Index i = 0; i < leaf.count; ++i) {
        differences_(i, column.index) = (sources_.points(leaf.first + i, column.index) - own) /
                                        sources_.multiples[leaf.first + i];
      }
    }
    const Rows scaled = Rows::all(differences_).slice({0, leaf.count});
    kernel_->fill_log({instructions_, scaled, Rows::all(origin_)},
                      terms_.row_block({0, leaf.count}));
    double* terms = terms_.data;
    double most = log_total_;
    for (Index i = 0; i < leaf.count; ++i) {
      terms[i] =
          leaf.first + i == without_ ? kNothing : terms[i] + sources_.log_heights[leaf.first + i];
      most = std::max(most, terms[i]);
    }
    if (most == kNothing) return;
    for (Index i = 0; i < leaf.count; ++i) terms[i] = std::max(terms[i] - most, -700.0);
    simd::ops<double>(instructions_).map(simd::Map::kExp, terms, leaf.count);
    double total = std::exp(log_total_ - most);
    for (Index i = 0; i < leaf.count; ++i) total += terms[i];
    log_total_ = most + std::log(total);
  }

  InstructionSet instructions_;
  const AdaptiveSources& sources_;
  const BoxTree& tree_;
  const Extremes& extremes_;
  KernelPointer kernel_;
  double log_allowance_;
  Matrix<double> differences_{BoxTree::kLeafSize, sources_.points.cols, 0};
  Matrix<double> origin_{1, sources_.points.cols, 0};
  Matrix<double> terms_{BoxTree::kLeafSize, 1};
  Rows target_;
  Index without_ = -1;
  double log_total_ = kNothing;
};

}  // namespace

void adaptive_log_sums(const Runtime& runtime, const AdaptiveSources& sources, const Rows& targets,
                       const std::vector<Index>& without, double tolerance, double* out) {
  const BoxTree tree(runtime.part(0, 0), sources.points, sources.shape);
  const Extremes extremes(tree, sources);
  const Index work = sources.points.rows * sources.points.cols;
  const Blocks tasks{targets.count(), std::clamp<Index>(20000000 / work, 1, 256)};
  parallel_for(runtime, tasks.count(), [&](Index task) {
    Descent descent(runtime.instructions, sources, tree, extremes, tolerance);
    for (Index j = tasks[task].first; j < tasks[task].end(); ++j) {
      out[j] = descent.log_sum(targets.slice({j, 1}), without.empty() ? -1 : without[j]);
    }
  });
}

}  // namespace kernfit
